"""Builds batches in the background, with Grain, and puts them on the devices ahead of the step."""

from collections.abc import Callable, Iterator

import grain

from common.data.batches import Batches, PackedBatch
from common.nn.model import Batch

_PREFETCH = grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)


def prefetch(
    batches: Batches, place: Callable[[Batch], Batch], start: int = 0
) -> Iterator[PackedBatch]:
    """Returns the batches from `start` on, each as `place` has put it on the devices."""

    def load(index: int) -> PackedBatch:
        loaded = batches[index]
        return loaded._replace(batch=place(loaded.batch))

    return iter(grain.MapDataset.range(start, len(batches)).map(load).to_iter_dataset(_PREFETCH))
