"""What a story model can read: its texts, its plan to write, and the sentences of its target."""

import functools
import math
import zlib
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from common.data.examples import Example, Lengths, Split, ranges
from common.data.features import Text
from common.data.rows import Rows
from common.nn.decoding import SpecialTokens
from common.nn.sequences import Target, Tokens

SEPARATOR = "<sen>"
CONTEXT, EVENTS, CONTEXT_AND_EVENTS = Text("context"), Text("events"), Text("context", "events")


class PlanToWrite:
    """The events as a second `Target`. Its prefix is as long as the story's."""

    reads = ("plan",)

    def lengths(self, stored: Lengths) -> Lengths:
        return {"plan": stored["plan"] - 1}

    def lay_out(self, rows: Rows) -> Target:
        return rows.text_to_write("plan")

    def placeholder(self) -> Target:
        return Target.placeholder()


class Sentences(NamedTuple):
    """The sentences of the story in each slot of each row, in the order of `tokens`."""

    tokens: Tokens
    separators: Int[Any, "rows slots n"]
    """It holds where in the row each sentence ends."""
    similarities: Float[Any, "rows slots n n"]
    places: Int[Any, "rows slots n"]
    """It holds each sentence's place in the true story."""
    real: Bool[Any, "rows slots n"]

    @property
    def pairs(self) -> Bool[Any, "rows slots n n"]:
        return self.real[..., :, None] & self.real[..., None, :]


class TargetSentences:
    """The target's `Sentences`, in their true order or `shuffled`."""

    reads = ("similarities",)

    def __init__(self, shuffled: bool = False) -> None:
        self._is_shuffled = shuffled

    def lengths(self, stored: Lengths) -> Lengths:
        return {}

    def lay_out(self, rows: Rows) -> Sentences:
        if self._is_shuffled:
            rows = replace(rows, split=_shuffled_split(rows.split, rows.special))
        known, tokens = rows.feature("similarities"), rows.target.tokens
        n = math.isqrt(rows.split.features["similarities"].longest)
        counts = np.sqrt(known.lengths).astype(int).reshape(rows.places.shape)
        real = np.arange(n) < counts[..., None]
        separators, places = np.zeros(real.shape, np.int32), np.zeros(real.shape, np.int32)
        is_end = (tokens.ids == rows.special.separators[0]) & (tokens.segments > 0)
        separators[real] = np.nonzero(is_end)[1]
        own = rows.feature("places").values if self._is_shuffled else ranges(0, counts.ravel())
        places[real], similarities = own, np.zeros((*real.shape, n), np.float32)
        sentences = Sentences(tokens, separators, similarities, places, real)
        similarities[sentences.pairs] = known.values
        return sentences

    def placeholder(self) -> Sentences:
        zero = jnp.zeros((1, 1, 1), jnp.int32)
        return Sentences(Tokens.placeholder(), zero, jnp.zeros((1, 1, 1, 1)), zero, zero == 0)


@functools.lru_cache(maxsize=2)  # A run's training and validation stories.
def _shuffled_split(split: Split, special: SpecialTokens) -> Split:
    return Split.of([shuffled(split[index], special) for index in range(len(split))])


def shuffled(story: Example, special: SpecialTokens) -> Example:
    """Returns the story in a wrong order, which as in HINT's data depends on the story alone."""
    target, count = story["target"], math.isqrt(len(story["similarities"]))
    ends = np.flatnonzero(target == special.separators[0]) + len(special.separators)
    prefix, *sentences, end = np.split(target, [len(special.prefix), *ends])
    places = another_order(count, np.random.default_rng(zlib.crc32(target.astype("<i4").tobytes())))
    return {
        **story,
        "target": np.concatenate([prefix, *(sentences[place] for place in places), end]),
        "similarities": story["similarities"].reshape(count, count)[np.ix_(places, places)].ravel(),
        "places": places,
    }


def another_order(count: int, rng: np.random.Generator) -> Int[np.ndarray, " count"]:
    """Returns any order but the true one, if there is another."""
    order = np.arange(count)
    while count > 1 and (np.diff(order) > 0).all():
        order = rng.permutation(count)
    return order
