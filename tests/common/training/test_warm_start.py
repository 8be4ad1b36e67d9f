"""Which of a parent's weights a model takes."""

import json
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from common.base.errors import UserError
from common.nn.model import Model
from common.nn.params import parameter_shapes
from common.nn.vocabulary import Vocabulary
from common.text.tokenizer import Tokenizer
from common.training.warm_start import Parent, WarmStart
from shgn_jax.data.codec import EndingCodec

OURS = Tokenizer.of_words(["cat cat dog"], None, 1)  # Four marks, then cat and dog.
THEIRS = Tokenizer.of_words(["ant ant ant bee bee cat"], None, 1)


@dataclass(frozen=True)
class Sizes:
    vocab_size: int


class Toy(Model):
    config: Sizes

    @property
    def copied_modules(self):
        return {"twin": "body"}

    @nn.compact
    def trace(self):
        x = Vocabulary(self.vocab_size, 2, name="vocabulary").logits(jnp.zeros(2))[:2]
        for name in ("body", "twin", "wider"):
            nn.Dense(3, name=name)(x)
        nn.Dense(self.vocab_size, name="output")(x)
        self.param("relations", nn.initializers.zeros, (2, 1))


def counting(*shape):
    return 1 + np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_rows_are_matched_by_token_and_the_rest_by_path_and_shape():
    weights = {
        "vocabulary/embedding": counting(128, 2),
        "vocabulary/bias": counting(128),
        "output/kernel": counting(2, 7),
        "output/bias": counting(7),
        "body/kernel": counting(2, 3),
        "body/bias": counting(3),
        "wider/kernel": counting(2, 4),
        "wider/bias": counting(4),
        "relations": counting(2, 1),
        "head/kernel": counting(1, 1),
    }
    parent, model = Parent("old", weights, THEIRS, {"relations": ["IsA", "Has"]}), Toy(Sizes(6))
    start = WarmStart(parent, model, OURS, {"relations": ["Has", "Wants"]})
    zeros = jax.tree.map(lambda x: np.zeros(x.shape), parameter_shapes(model))
    found = {k: x.tolist() for k, x in flatten_dict(start.applied_to(zeros), sep="/").items()}
    assert found["vocabulary/embedding"][3:7] == [[7, 8], [13, 14], [0, 0], [0, 0]]
    assert found["vocabulary/bias"][:6] == found["output/bias"] == [1, 2, 3, 4, 7, 0]
    assert found["output/kernel"][1] == [8, 9, 10, 11, 14, 0]
    assert found["relations"] == [[2], [0]]
    assert found["body/bias"] == found["twin/bias"] == [1, 2, 3] != found["wider/bias"]
    heading, new, left, copied = start.summary().splitlines()
    assert heading == "Starting from old: 9 of 11 weights are loaded"
    assert new.startswith("  New: wider, ") and "1 of 6 rows of vocabulary/embedding" in new
    assert (left, copied) == ("  Left behind: head, wider", "  Copied: twin from its body")


def test_a_parent_of_which_nothing_fits_is_refused():
    parent = Parent("old", {"vocabulary/embedding": counting(128, 3)}, THEIRS, {})
    with pytest.raises(UserError, match="none of the weights of old fits"):
        WarmStart(parent, Toy(Sizes(6)), OURS, {})


def test_the_hash_is_of_the_weights_alone():
    first, renamed, changed = (
        Parent(name, {"a": counting(2) * factor}, OURS, {}).record()["sha256"]
        for name, factor in (("a", 1), ("b", 1), ("a", 2))
    )
    assert first == renamed != changed


def test_the_node_lstms_rows_are_named_by_its_own_words(write, tmp_path):
    write("node_encoder/words.json", json.dumps(["cat", "dog"]))
    (rows,) = EndingCodec.row_names(tmp_path.joinpath).values()
    assert rows[2:] == ["cat", "dog"]  # After padding and the unknown word.
