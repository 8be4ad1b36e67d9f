"""The Transformer baseline, on packed stories, against PyTorch on each alone."""

import jax
import numpy as np
import pytest

from shgn_jax.models.transformer import StackConfig, Transformer
from tests.shgn import vaswani
from tests.shgn.vaswani import SIZES, STORIES, TOKENIZER, ids_of


@pytest.mark.parametrize("embedding_width", [SIZES["width"], 5])
def test_it_is_vaswanis_transformer(embedding_width):
    model = Transformer(StackConfig(len(TOKENIZER), embedding_width, **SIZES))
    (params, p), batch = vaswani.both_params(model), vaswani.packed(model)
    target = batch["target"].tokens

    def embed(ids):
        x = p["words"]["embedding"][ids]
        if embedding_width != SIZES["width"]:
            x = vaswani.linear(p["projection"], x)
        return x + vaswani.sinusoids(*x.shape)

    found = jax.jit(model.apply)({"params": params}, batch["inputs"], target)

    for number, (*context, ending) in enumerate(STORIES):
        memory = vaswani.stack(p["encoder"], embed(TOKENIZER.enclose(ids_of(" ".join(context)))))
        x = embed([TOKENIZER.start, *ids_of(ending)])
        states = vaswani.stack(p["decoder"], x, vaswani.causal(len(x)), memory)
        own = vaswani.of_story(found, target.segments, number)[:, : len(TOKENIZER)]
        np.testing.assert_allclose(own, vaswani.logits(p["vocabulary"], states), atol=1e-4)
