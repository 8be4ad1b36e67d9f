"""Turns lists of stories into batches of a few static shapes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Int

from common.data.examples import Example, Lengths, Split
from common.data.packing import Grid, Widths, balance, choose_shapes, fit

Batch = dict[str, Any]
"""Arrays whose first axis is the row. `inputs` is what the model's `encode` takes."""

_SURVEYED_BATCHES = 1000


class Collator(Protocol):
    def lengths(self, features: Lengths) -> Lengths:
        """The room that each story takes in each stream, the decoder's first."""

    def collate(
        self, rows: Sequence[Sequence[Example]], slots: int, widths: Mapping[str, int]
    ) -> Batch:
        """A batch from rows of at most `slots` stories, with a width for each stream."""


class Loaded(NamedTuple):
    batch: Batch
    """This host's rows. The other fields describe those of all hosts."""
    places: Int[np.ndarray, "rows slots"]
    """The index of the story in each slot, or -1."""
    tokens: int
    positions: int
    """The decoder's tokens and padding together."""


class Batches:
    """Every host plans each batch alike, from stored lengths, and reads only its own rows."""

    def __init__(
        self,
        split: Split,
        collator: Collator,
        order: Sequence[Int[np.ndarray, " stories"]],
        grid: Grid,
        shapes: int = 1,
    ) -> None:
        self._split, self._collator, self._order, self._grid = split, collator, order, grid
        streams = collator.lengths(split.lengths)
        self._streams, self._lengths = list(streams), np.stack(list(streams.values()), axis=1)
        surveyed = range(min(len(order), _SURVEYED_BATCHES))
        needs = [balance(self._lengths[order[index]], grid)[1] for index in surveyed]
        self.shapes = choose_shapes(np.array(needs), shapes)

    @classmethod
    def one_pass(cls, split: Split, collator: Collator, grid: Grid) -> "Batches":
        """Each story once, in one shape."""
        return cls(split, collator, batches_of(np.arange(len(split)), grid.rows * grid.slots), grid)

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Loaded]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Loaded:
        stories = np.asarray(self._order[index])
        slots, need = balance(self._lengths[stories], self._grid)
        slots = -np.sort(-slots)  # Empty slots last, where the collator leaves them.
        places, widths = np.where(slots < 0, -1, stories[slots]), fit(self.shapes, need)
        rows = [[self._split.examples[int(i)] for i in row if i >= 0] for row in own_rows(places)]
        tokens = int(self._lengths[stories, 0].sum())
        return Loaded(self._collate(rows, widths), places, tokens, len(places) * int(widths[0]))

    def widest(self) -> Batch:
        """An empty batch of the last shape."""
        return self._collate([[]] * self._grid.rows, self.shapes[-1])

    def _collate(self, rows: Sequence[Sequence[Example]], widths: Widths) -> Batch:
        named = dict(zip(self._streams, widths.tolist(), strict=True))
        return self._collator.collate(rows, self._grid.slots, named)


def own_rows(rows: np.ndarray) -> np.ndarray:
    """This host's block."""
    return np.split(rows, jax.process_count())[jax.process_index()]


def batches_of(
    stories: Int[np.ndarray, " stories"], batch_size: int
) -> list[Int[np.ndarray, " batch"]]:
    """Each story once; the last batch may be short."""
    return np.split(stories, range(batch_size, len(stories), batch_size))
