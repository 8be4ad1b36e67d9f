"""The losses on pairs of sentences: EtriCA's similarity, and HINT's order (Guan et al. 2021)."""

import functools
import math
import zlib
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from common.data.examples import Example, Split, ranges
from common.data.rows import Rows, Target
from common.nn.decoding import SpecialTokens
from common.nn.losses import Term, Terms
from etrica_jax.shuffling import another_order

_REACH = 2  # The order head says whether a sentence comes up to this many places before another.
_TRUE_STORY_WEIGHT = 0.01  # As in HINT's code: in a true story, the answer is always yes.


class Sentences(NamedTuple):
    """The sentences of the story in each slot of each row, in the order that the decoder reads."""

    separators: Int[Any, "rows slots n"]
    """Where in the row each ends."""
    similarities: Float[Any, "rows slots n n"]
    places: Int[Any, "rows slots n"]
    """Of each in the true story."""
    real: Bool[Any, "rows slots n"]

    @classmethod
    def of(cls, rows: Rows, target: Target, separator: int, n: int) -> "Sentences":
        """A story without similarities has no sentences here."""
        known = rows.feature("similarities")
        counts = np.sqrt(known.lengths).astype(int).reshape(rows.places.shape)
        real = np.arange(n) < counts[..., None]
        separators, places = np.zeros(real.shape, np.int32), np.zeros(real.shape, np.int32)
        row, column = np.nonzero(target.tokens.ids == separator)
        segment = target.tokens.segments[row, column]
        separators[real] = column[(segment > 0) & (counts[row, segment - 1] > 0)]
        is_shuffled = "places" in rows.split.features
        places[real] = rows.feature("places").values if is_shuffled else ranges(0, counts.ravel())
        sentences = cls(separators, np.zeros((*real.shape, n), np.float32), places, real)
        sentences.similarities[sentences.pairs] = known.values
        return sentences

    @property
    def pairs(self) -> Bool[Any, "rows slots n n"]:
        return self.real[..., :, None] & self.real[..., None, :]


@functools.lru_cache(maxsize=2)  # A run's training and validation stories.
def shuffled_split(split: Split, special: SpecialTokens) -> Split:
    return Split.of([shuffled(split[index], special) for index in range(len(split))])


def shuffled(story: Example, special: SpecialTokens) -> Example:
    """With its sentences in a wrong order, which depends on the story alone, as in HINT's data."""
    target, count = story["target"], math.isqrt(len(story["similarities"]))
    if not count:
        return {**story, "places": np.arange(0)}
    ends = np.flatnonzero(target == special.separators[0]) + len(special.separators)
    prefix, *sentences, end = np.split(target, [len(special.prefix), *ends])
    places = another_order(count, np.random.default_rng(zlib.crc32(target.astype("<i4").tobytes())))
    return {
        **story,
        "target": np.concatenate([prefix, *(sentences[place] for place in places), end]),
        "similarities": story["similarities"].reshape(count, count)[np.ix_(places, places)].ravel(),
        "places": places,
    }


def similarity_loss(
    predicted: Float[Array, "rows slots n n"], sentences: Sentences, margin: float
) -> Term:
    """Equation 11."""
    errors = jnp.maximum(jnp.abs(sentences.similarities - predicted), margin)
    return _summed_over_stories(errors, sentences.pairs)


def order_terms(logits: Float[Array, "rows slots n n"], sentences: Sentences) -> Terms:
    """For each sentence and the two after it: does it truly come one or two places before them?"""
    import optax  # Here, so that generating does not wait for it.

    def shortly_before(places: Int[Array, "*stories n"]) -> Bool[Array, "*stories n n"]:
        gaps = places[..., None, :] - places[..., :, None]
        return (gaps > 0) & (gaps <= _REACH)

    as_read = jnp.arange(logits.shape[-1])
    asked, labels = sentences.pairs & shortly_before(as_read), shortly_before(sentences.places)
    is_shuffled = (sentences.real & (sentences.places != as_read)).any(-1)[..., None, None]
    losses = optax.sigmoid_binary_cross_entropy(logits, labels)
    losses *= jnp.where(is_shuffled, 1, _TRUE_STORY_WEIGHT)
    return {
        "order": _summed_over_stories(losses, asked),
        "order_accuracy": Term.over((logits > 0) == labels, asked & is_shuffled),
        "order_positives": Term.over(labels, asked & is_shuffled),
    }


def _summed_over_stories(
    values: Float[Array, "rows slots n n"], pairs: Bool[Array, "rows slots n n"]
) -> Term:
    """Of each story's mean over its pairs."""
    counts = pairs.sum((-1, -2))
    return Term.over((values * pairs).sum((-1, -2)) / jnp.maximum(counts, 1), counts > 0)
