"""Examples, and how they are laid into the rows of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Shaped

from common.errors import require
from common.nn.sequences import Tokens

Example = dict[str, np.ndarray]
"""One story's features, each a vector."""
Lengths = dict[str, Int[np.ndarray, " stories"]]
Rows = Sequence[Sequence[np.ndarray]]
"""For each row, one vector from each of its stories."""


@dataclass(frozen=True)
class Split:
    examples: Sequence[Example]
    lengths: Lengths
    """Of each feature, so that batches can be planned without reading any example."""

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Split":
        return cls(examples, {f: np.array([len(e[f]) for e in examples]) for f in examples[0]})

    def __len__(self) -> int:
        return len(self.examples)


class Target(NamedTuple):
    tokens: Tokens
    labels: Int[Any, "rows length"]
    scored: Bool[Any, "rows length"]
    """False on padding and on the prefix, which is given and not predicted."""


def lay_out(rows: Rows, width: int, dtype: Any = np.int32) -> Shaped[np.ndarray, "rows width"]:
    """Each row's vectors end to end, then zeros."""
    laid = np.zeros((len(rows), width), dtype)
    for line, row in zip(laid, rows, strict=True):
        if row:
            values = np.concatenate(row)
            line[: len(values)] = values
    return laid


def segments_of(rows: Rows, width: int) -> Int[np.ndarray, "rows width"]:
    return lay_out([[np.full(len(x), n) for n, x in enumerate(row, 1)] for row in rows], width)


def pack_tokens(rows: Rows, width: int, vocab_size: int) -> Tokens:
    ids = lay_out(rows, width)
    # JAX raises nothing for an index out of range.
    strays = ids[(ids < 0) | (ids >= vocab_size)]
    require(not strays.size, f"token ids {strays[:3]} are outside the vocabulary of {vocab_size}")
    positions = lay_out([[np.arange(len(x)) for x in row] for row in rows], width)
    return Tokens(ids, positions, segments_of(rows, width))


def pack_target(rows: Rows, width: int, vocab_size: int, prefix_length: int) -> Target:
    """Each text runs from its prefix to its end token, and takes one position fewer."""
    tokens = pack_tokens([[x[:-1] for x in row] for row in rows], width, vocab_size)
    labels = pack_tokens([[x[1:] for x in row] for row in rows], width, vocab_size).ids
    return Target(tokens, labels, (tokens.segments > 0) & (tokens.positions >= prefix_length - 1))


def token_ids(ids: Sequence[int], limit: int, origin: str) -> Int[np.ndarray, " length"]:
    require(len(ids) <= limit, f"{origin}: takes {len(ids)} tokens, but the model reads {limit}")
    return np.array(ids, np.int32)
