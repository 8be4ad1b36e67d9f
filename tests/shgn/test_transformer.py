"""The Transformer baseline, on packed stories, against PyTorch on each alone."""

import jax
import numpy as np
import pytest

from common.base.config import load_config
from shgn_jax.models.transformer import StackConfig, Transformer
from shgn_jax.task import TASK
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


def test_the_output_starts_at_the_frequencies_of_the_endings_words(write):
    folder = write("train.tsv", "Tom ran.\tHe fell down.\nTom sat.\tHe fell.\n").parent
    write("val.tsv", "Sue ran.\tShe fell.\n")
    config = load_config("configs/shgn_roc.py:transformer,tiny", {"data.path": folder})
    config.data.glove = None
    model, codec, dataset = TASK.prepare(config)
    chances = np.exp(model.initial_params(config, dataset)["vocabulary"]["bias"])
    found = [chances[codec.tokenizer.id_of(x)] for x in ("fell", "down", "tom", "<s>", "</s>")]
    np.testing.assert_allclose(found / chances.min(), [3, 2, 1, 1, 3], rtol=1e-5)  # One is added.
