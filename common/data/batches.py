"""Turns lists of stories into batches of a few static shapes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from common.data.examples import Split
from common.data.features import Collator
from common.data.packing import Grid, Widths, balance, choose_shapes, fit
from common.data.rows import look_up
from common.nn.model import Batch

_SURVEYED_STORIES = 64_000
_HEAVIEST_STORIES = 1024  # Those of the later batches that are surveyed too, for each stream.


class PackedBatch(NamedTuple):
    batch: Batch
    """It holds this host's rows. The other fields describe those of all hosts."""
    places: Int[np.ndarray, "rows slots"]
    """The index of the story in each slot, or -1."""
    tokens: int
    positions: int
    """This counts the decoder's tokens and its padding."""


class Batches:
    """Every host plans each batch alike, and builds only its own rows.

    With `looked_up` false, a batch keeps its `TableRows`, for a step that has the table.
    """

    def __init__(
        self,
        split: Split,
        collator: Collator,
        order: Sequence[Int[np.ndarray, " stories"]],
        grid: Grid,
        shapes: int = 1,
        looked_up: bool = True,
    ) -> None:
        self._split, self._collator, self._order, self._grid = split, collator, order, grid
        self._looked_up, streams = looked_up, collator.lengths(split.lengths)
        self._streams, self._lengths = list(streams), np.stack(list(streams.values()), axis=1)
        needs = [balance(self._lengths_of(order[index]), grid)[1] for index in self._surveyed()]
        self.shapes = choose_shapes(np.array(needs), shapes)

    @classmethod
    def one_pass(
        cls, split: Split, collator: Collator, grid: Grid, looked_up: bool = True
    ) -> "Batches":
        """Returns batches of one shape that hold each story once."""
        order = batches_of(np.arange(len(split)), grid.rows * grid.slots)
        return cls(split, collator, order, grid, looked_up=looked_up)

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[PackedBatch]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> PackedBatch:
        stories = np.asarray(self._order[index])
        lengths = self._lengths_of(stories)
        slots, need = balance(lengths, self._grid)
        slots = -np.sort(-slots)  # Empty slots last.
        places, widths = np.where(slots < 0, -1, stories[slots]), fit(self.shapes, need)
        batch, tokens = self._collate(own_rows(places), widths), int(lengths[:, 0].sum())
        return PackedBatch(batch, places, tokens, len(places) * int(widths[0]))

    def widest(self) -> Batch:
        """Returns an empty batch of the widest shape."""
        return self._collate(np.full((self._grid.rows, self._grid.slots), -1), self.shapes[-1])

    def _surveyed(self) -> list[int]:
        """Returns the first batches and the heaviest others, as one that fits no shape compiles."""
        size = self._grid.rows * self._grid.slots
        first = min(len(self), math.ceil(_SURVEYED_STORIES / size))
        if first == len(self):
            return list(range(first))
        later = (self._lengths_of(self._order[index]) for index in range(first, len(self)))
        # By the sum of each stream's lengths, and by its longest story.
        weights = np.array([[*x.sum(1), *x.max(1)] for x in (y.T.copy() for y in later)])
        heaviest = np.argsort(-weights, axis=0, kind="stable")[: _HEAVIEST_STORIES // size + 1]
        return [*range(first), *(first + np.unique(heaviest)).tolist()]

    def _lengths_of(
        self, stories: Int[np.ndarray, " stories"]
    ) -> Int[np.ndarray, "stories streams"]:
        return self._lengths.take(stories, axis=0)

    def _collate(self, places: Int[np.ndarray, "rows slots"], widths: Widths) -> Batch:
        named = dict(zip(self._streams, widths.tolist(), strict=True))
        batch = self._collator.collate(self._split, places, named)
        return look_up(batch, self._collator.table) if self._looked_up else batch


def own_rows(rows: np.ndarray) -> np.ndarray:
    """Returns this host's block of the rows."""
    return rows.reshape(jax.process_count(), -1, *rows.shape[1:])[jax.process_index()]


def batches_of(
    stories: Int[np.ndarray, " stories"], batch_size: int
) -> list[Int[np.ndarray, " batch"]]:
    """Returns the stories cut into batches, of which the last may be short."""
    return np.split(stories, range(batch_size, len(stories), batch_size))
