"""Batches for training and validation, loaded with Grain."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import grain
import numpy as np
from jaxtyping import Int

from common.data.examples import Example, Lengths, Split
from common.data.packing import Grid, balance, choose_shapes, fit

Batch = dict[str, Any]
"""Arrays whose first axis is the row. `inputs` is what the model's `encode` takes."""

_SURVEYED_BATCHES = 1000
_PREFETCH = grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)


class Collator(Protocol):
    def lengths(self, features: Lengths) -> Lengths:
        """The room that each story takes in each stream, the decoder's first."""

    def collate(
        self, rows: Sequence[Sequence[Example]], slots: int, widths: Mapping[str, int]
    ) -> Batch:
        """A batch from rows of at most `slots` stories, with a width for each stream."""


class Loaded(NamedTuple):
    batch: Batch
    places: Int[np.ndarray, "rows slots"]
    """The index of the story in each slot, or -1."""
    tokens: int
    positions: int
    """The decoder's tokens and padding together."""


class Loader:
    """Packs given lists of stories into at most `shapes` static shapes."""

    def __init__(
        self,
        split: Split,
        collator: Collator,
        batches: grain.MapDataset | Sequence[Int[np.ndarray, " stories"]],
        grid: Grid,
        shapes: int = 1,
    ) -> None:
        self._split, self._collator, self._batches, self._grid = split, collator, batches, grid
        streams = collator.lengths(split.lengths)
        self._streams, self._lengths = list(streams), np.stack(list(streams.values()), axis=1)
        surveyed = range(min(len(batches), _SURVEYED_BATCHES))
        needs = [balance(self._lengths[batches[index]], grid)[1] for index in surveyed]
        self.shapes = choose_shapes(np.array(needs), shapes)

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Loaded:
        stories = np.asarray(self._batches[index])
        slots, need = balance(self._lengths[stories], self._grid)
        slots = -np.sort(-slots)  # Empty slots last, where the collator leaves them.
        places = np.where(slots < 0, -1, stories[slots])
        widths = fit(self.shapes, need).tolist()
        rows = [[self._split.examples[int(i)] for i in row if i >= 0] for row in places]
        named_widths = dict(zip(self._streams, widths, strict=True))
        batch = self._collator.collate(rows, self._grid.slots, named_widths)
        tokens = int(self._lengths[stories, 0].sum())
        return Loaded(batch, places, tokens, self._grid.rows * widths[0])

    def iterate(self, start: int = 0) -> Iterator[Loaded]:
        """Prepares the next few batches in the background."""
        dataset = grain.MapDataset.range(start, len(self)).map(self.__getitem__)
        return iter(dataset.to_iter_dataset(_PREFETCH))


def shuffled_batches(stories: int, batch_size: int, seed: int) -> grain.MapDataset:
    """The stories of each step, endlessly: a function of the seed and the step alone."""
    return grain.MapDataset.range(stories).shuffle(seed).repeat().batch(batch_size)


def batches_of(
    stories: Int[np.ndarray, " stories"], batch_size: int
) -> list[Int[np.ndarray, " batch"]]:
    """Each story once; the last batch may be short."""
    return np.split(stories, range(batch_size, len(stories), batch_size))
