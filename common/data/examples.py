"""Stories' features, kept as flat arrays so that any choice of stories is one gather."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, Shaped

from common.base.errors import require

Example = dict[str, np.ndarray]
"""One story's features, each a vector."""
Lengths = dict[str, Int[np.ndarray, " stories"]]


@dataclass(frozen=True, eq=False)
class Ragged:
    """Vectors of different lengths, end to end."""

    values: Shaped[np.ndarray, " total"]
    lengths: Int[np.ndarray, " vectors"]

    @classmethod
    def of(cls, vectors: Sequence[np.ndarray]) -> "Ragged":
        return cls(np.concatenate(vectors), np.array([len(vector) for vector in vectors]))

    @classmethod
    def joined(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """Returns, for each index, the parts' vectors at that index as one vector."""
        if len(parts) == 1:
            return parts[0]
        lengths = np.stack([part.lengths for part in parts])
        stacked = cls(np.concatenate([part.values for part in parts]), lengths.ravel())
        interleaved = np.arange(lengths.size).reshape(lengths.shape).T.ravel()
        return cls(stacked.take(interleaved).values, lengths.sum(0))

    @functools.cached_property
    def offsets(self) -> Int[np.ndarray, " vectors"]:
        return np.cumsum(self.lengths) - self.lengths

    @functools.cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    def __getitem__(self, index: int) -> Shaped[np.ndarray, " length"]:
        return self.values[self.offsets[index] :][: self.lengths[index]]

    def take(self, indices: Int[np.ndarray, " chosen"], skip: int = 0, drop: int = 0) -> "Ragged":
        """Returns the chosen vectors, less their first `skip` and last `drop` values.

        An index of -1 gives an empty vector.
        """
        lengths = np.where(indices < 0, 0, self.lengths[indices] - skip - drop)
        return Ragged(self.values[ranges(self.offsets[indices] + skip, lengths)], lengths)


@dataclass(frozen=True, eq=False)
class Split:
    """Each feature of many stories."""

    features: dict[str, Ragged]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Split":
        return cls({name: Ragged.of([x[name] for x in examples]) for name in examples[0]})

    @property
    def lengths(self) -> Lengths:
        return {name: feature.lengths for name, feature in self.features.items()}

    def __len__(self) -> int:
        return len(next(iter(self.features.values())).lengths)

    def __getitem__(self, index: int) -> Example:
        return {name: feature[index] for name, feature in self.features.items()}


def ranges(
    starts: Int[np.ndarray, " ranges"] | int, lengths: Int[np.ndarray, " ranges"]
) -> Int[np.ndarray, " total"]:
    """Returns `range(start, start + length)` for each pair, end to end."""
    shifts = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    return shifts + np.arange(len(shifts))


def token_ids(ids: Sequence[int], limit: int, origin: str) -> Int[np.ndarray, " length"]:
    """Returns the ids as an array, or raises a `UserError` if there are more than `limit`."""
    require(len(ids) <= limit, f"{origin}: takes {len(ids)} tokens, but the model reads {limit}")
    return np.array(ids, np.int32)
