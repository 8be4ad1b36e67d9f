"""Lays the features of a batch's stories into its rows, with no loop over stories."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Int, Shaped

from common.base.errors import require
from common.data.examples import Ragged, Split, ranges
from common.nn.decoding import SpecialTokens
from common.nn.sequences import Target, Tokens

TABLE = "features.npy"
"""The prepared file that holds the collator's table."""


class TableRows(NamedTuple):
    """Stands in a batch for rows of the collator's table, until `look_up` fetches them."""

    indices: Int[Any, "rows length"]


@dataclass(frozen=True)
class Stream:
    """Rows of one width, which hold their stories' vectors end to end and then zeros."""

    lengths: Int[np.ndarray, "rows slots"]
    width: int

    @functools.cached_property
    def real(self) -> Bool[np.ndarray, "rows width"]:
        return np.arange(self.width) < self.lengths.sum(1, keepdims=True)

    @property
    def starts(self) -> Int[np.ndarray, "rows slots"]:
        """Where in its row each story begins."""
        return np.cumsum(self.lengths, axis=1) - self.lengths

    @property
    def segments(self) -> Int[np.ndarray, "rows width"]:
        rows, slots = self.lengths.shape
        numbers = np.tile(np.arange(1, slots + 1, dtype=np.int32), rows)
        return self.lay_out(np.repeat(numbers, self.lengths.ravel()))

    def lay_out(self, values: Shaped[np.ndarray, " total"]) -> Int[np.ndarray, "rows width"]:
        """Returns the stories' values, given end to end, as rows padded with zeros."""
        laid = np.zeros(self.real.shape, np.int32)
        laid[self.real] = values
        return laid

    def tokens(self, ids: Int[np.ndarray, " total"], vocab_size: int) -> Tokens:
        positions = self.lay_out(ranges(0, self.lengths.ravel()))
        return Tokens(self.lay_out(_checked(ids, vocab_size)), positions, self.segments)


@dataclass(frozen=True)
class Rows:
    """Stories of a split, each in a slot of a row. An empty slot holds -1."""

    split: Split
    places: Int[np.ndarray, "rows slots"]
    widths: Mapping[str, int]
    """It holds the width of each stream."""
    special: SpecialTokens
    vocab_size: int

    def feature(self, name: str, skip: int = 0, drop: int = 0) -> Ragged:
        """Returns a vector for each slot, row by row, cut as `Ragged.take` cuts it."""
        return self.split.features[name].take(self.places.ravel(), skip, drop)

    def stream(self, feature: Ragged, width: int) -> Stream:
        return Stream(feature.lengths.reshape(self.places.shape), width)

    def tokens(self, names: tuple[str, ...], stream: str) -> Tokens:
        """Returns the named features of each story as one sequence."""
        ids = Ragged.joined([self.feature(name) for name in names])
        return self.stream(ids, self.widths[stream]).tokens(ids.values, self.vocab_size)

    @functools.cached_property
    def target(self) -> Target:
        return self.text_to_write("target")

    def text_to_write(self, name: str) -> Target:
        """Each text runs from its prefix to its end token, and takes one position fewer."""
        read, predicted = self.feature(name, drop=1), self.feature(name, skip=1)
        stream = self.stream(read, self.widths[name])
        tokens = stream.tokens(read.values, self.vocab_size)
        labels = stream.lay_out(_checked(predicted.values, self.vocab_size))
        words = scored = stream.real & (tokens.positions >= len(self.special.prefix) - 1)
        for separator in self.special.separators:
            words = words & (labels != separator)
        return Target(tokens, labels, scored, words)


def look_up(batch: Any, table: Any) -> Any:
    """Returns the batch with each `TableRows` fetched, on the host or inside a compiled step."""

    def is_rows(x: Any) -> bool:
        return isinstance(x, TableRows)

    return jax.tree.map(lambda x: table[x.indices] if is_rows(x) else x, batch, is_leaf=is_rows)


def _checked(ids: Int[np.ndarray, " total"], vocab_size: int) -> Int[np.ndarray, " total"]:
    """Returns the ids if all are in range, as JAX raises nothing for one that is not."""
    strays = ids[(ids < 0) | (ids >= vocab_size)][:3].tolist()
    require(not strays, f"token ids {strays} are outside the vocabulary of {vocab_size}")
    return ids
