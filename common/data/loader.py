"""The order of the training stories, and loading them ahead of the step, with Grain."""

from collections.abc import Iterator
from typing import Any

import grain

from common.data.batches import Batches, Loaded

_PREFETCH = grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)


def shuffled_batches(stories: int, batch_size: int, seed: int, steps: range) -> Any:
    """The stories of each step: a function of the seed and the step alone."""
    epochs = steps.stop * batch_size // stories + 1
    shuffled = grain.MapDataset.range(stories).shuffle(seed).repeat(epochs)
    return shuffled.batch(batch_size)[steps.start : steps.stop]


def prefetch(batches: Batches, start: int) -> Iterator[Loaded]:
    """The batches from `start` on, with the next few prepared in the background."""
    dataset = grain.MapDataset.range(start, len(batches)).map(batches.__getitem__)
    return iter(dataset.to_iter_dataset(_PREFETCH))
