"""The context with an axis for its sentences, for a model that reads one after another."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from common.data.examples import Lengths, ranges
from common.data.rows import Rows, Stream

_SPANS, _SIZES, _LATER = "longest_sentence", "sentence_lengths", "later_tokens"


class SentenceGrid(NamedTuple):
    """A story has the same span of the width for each sentence, as long as its longest."""

    ids: Int[Any, "rows sentences width"]
    """Each sentence shifted right, behind the start token."""
    segments: Int[Any, "rows sentences width"]
    """The story of each token. What a sentence leaves of its span is padding."""
    is_over: Bool[Any, "rows sentences width"]
    """True in the span of a story that has fewer sentences."""


class GridOfSentences:
    """The stories' `SentenceGrid`, of a stored vector that is laid out as `sentence_tokens` is."""

    def __init__(self, name: str) -> None:
        self.reads = name, _SIZES, _SPANS

    def lengths(self, stored: Lengths) -> Lengths:
        return {_SPANS: stored[_SPANS]}

    def lay_out(self, rows: Rows) -> SentenceGrid:
        sizes, spans = rows.feature(_SIZES), _spans(rows)
        # One shape for the whole split, with a second sentence for `LaterWords` to point into.
        count = max(rows.split.features[_SIZES].longest, 2)
        ids, segments = np.zeros((2, len(rows.places), count, spans.width), np.int32)
        row, slot, sentence, column = _coordinates(rows)
        earlier = np.roll(rows.feature(self.reads[0]).values, 1)
        is_first = ranges(0, sizes.values) == 0
        ids[row, sentence, column] = np.where(is_first, rows.special.prefix[0], earlier)
        segments[row, sentence, column] = slot + 1
        counts = spans.lay_out(np.repeat(sizes.lengths, spans.lengths.ravel()))
        return SentenceGrid(ids, segments, np.arange(count)[:, None] >= counts[:, None])

    def placeholder(self) -> SentenceGrid:
        zeros = jnp.zeros((1, 2, 1), jnp.int32)
        return SentenceGrid(zeros, zeros + 1, zeros > 0)


class LaterWords(NamedTuple):
    """The tokens of all sentences but the first, packed, so that no padding is predicted."""

    labels: Int[Any, "rows length"]
    places: Int[Any, "rows length"]
    """Where each is predicted, in the row's grid from its second sentence on, flattened."""
    numbers: Int[Any, "rows length"]
    """Which sentence of its story each is in, from 2. Padding is 0."""


class LabelsOfSentences:
    """The stories' `LaterWords`."""

    reads = _LATER, _SIZES, _SPANS

    def lengths(self, stored: Lengths) -> Lengths:
        return {name: stored[name] for name in (_LATER, _SPANS)}

    def lay_out(self, rows: Rows) -> LaterWords:
        labels, (_, _, sentence, column) = rows.feature(_LATER), _coordinates(rows)
        places, is_later = (sentence - 1) * rows.widths[_SPANS] + column, sentence > 0
        stream = rows.stream(labels, rows.widths[_LATER])
        vectors = labels.values, places[is_later], sentence[is_later] + 1
        return LaterWords(*map(stream.lay_out, vectors))

    def placeholder(self) -> LaterWords:
        zero = jnp.zeros((1, 1), jnp.int32)
        return LaterWords(zero, zero, zero + 2)


SENTENCE_GRID, LATER_WORDS = GridOfSentences("sentence_tokens"), LabelsOfSentences()


def _spans(rows: Rows) -> Stream:
    return rows.stream(rows.feature(_SPANS), rows.widths[_SPANS])


def _coordinates(rows: Rows) -> tuple[Int[np.ndarray, " tokens"], ...]:
    """Returns the row, the slot, the sentence and the column of each token, from 0."""
    sizes = rows.feature(_SIZES)
    stories = np.repeat(np.arange(rows.places.size), sizes.lengths)
    row, slot = np.divmod(np.repeat(stories, sizes.values), rows.places.shape[1])
    sentence = np.repeat(ranges(0, sizes.lengths), sizes.values)
    return row, slot, sentence, ranges(_spans(rows).starts.ravel()[stories], sizes.values)
