"""The order of the training batches, and building them ahead of the step with Grain.

A step's stories are a function of the seed and the step alone. Their order is that of Grain's
`MapDataset.shuffle`, on which stored runs depend. Grain finds it one story at a time, which costs
more than all the rest of a batch, so here an epoch is found at once.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import grain
import numpy as np
from jaxtyping import Int

from common.data.batches import Batches, PackedBatch
from common.nn.model import Batch

_ROUNDS = 4


@dataclass(frozen=True)
class ShuffledBatches(Sequence[Int[np.ndarray, " batch"]]):
    """For each of `steps`, the indices of its stories. A batch may span two epochs."""

    stories: int
    batch_size: int
    seed: int
    steps: range

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: Any) -> Any:
        epoch, start = divmod(self.steps[index] * self.batch_size, self.stories)
        epochs = range(epoch, epoch + (start + self.batch_size - 1) // self.stories + 1)
        first, *later = (_permutation(self.stories, self.seed + x) for x in epochs)
        return np.concatenate([first[start : start + self.batch_size], *later])[: self.batch_size]


@functools.lru_cache(maxsize=2)
def _permutation(size: int, seed: int) -> Int[np.ndarray, " size"]:
    """Encrypts each index with Simon (Beaulieu et al. 2013), until it is below `size` again."""
    bits = max((max(size - 2, 0).bit_length() + 1) // 2, 8)  # Of each half of a block.
    mask, blocks = (1 << bits) - 1, np.arange(4**bits, dtype=np.uint32)

    def rotated(x: np.ndarray, by: int) -> np.ndarray:
        return x << by | x >> (bits - by)

    left, right = blocks >> bits, blocks & mask
    for key in _round_keys(seed):
        mixed = rotated(right, 1) & rotated(right, 8) ^ rotated(right, 2)
        left, right = right, (left ^ mixed ^ np.uint32(key)) & mask
    # The added block is for a size of one more than the blocks, whose last story Grain loses.
    following = np.append((left << bits | right).astype(int), len(blocks))
    while following[:size].max() >= size:  # Each pass doubles the steps taken.
        following = np.where(following < size, following, following[following])
    return following[:size]


def _round_keys(seed: int) -> list[int]:
    """Returns the four words that the C++ standard's `seed_seq` makes of one seed."""
    words = [0x8B8B8B8B] * _ROUNDS

    def scrambled(x: int, factor: int) -> int:
        x %= 2**32
        return (x ^ x >> 27) * factor % 2**32

    # Each turn rotates the words, so the one whose turn it is comes first.
    for added in (1, 1 + seed, 2, 3):
        own, second, third, last = words
        x = scrambled(own ^ second ^ last, 1664525)
        words = [second + x, third + x + added, last, x + added]
    for turn in range(_ROUNDS):
        own, second, third, last = words
        x = scrambled(own + second + last, 1566083941)
        words = [second ^ x, third ^ (x - turn), last, x - turn]
    return [word % 2**32 for word in words]


_PREFETCH = grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)


def prefetch(
    batches: Batches, place: Callable[[Batch], Batch], start: int = 0
) -> Iterator[PackedBatch]:
    """Returns the batches from `start` on, each as `place` has put it on the devices."""

    def load(index: int) -> PackedBatch:
        packed = batches[index]
        return packed._replace(batch=place(packed.batch))

    return iter(grain.MapDataset.range(start, len(batches)).map(load).to_iter_dataset(_PREFETCH))
