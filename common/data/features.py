"""The features that a model can read, and the one collator that lays them into a batch."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from common.data.examples import Lengths, Split
from common.data.rows import Rows
from common.nn.decoding import SpecialTokens
from common.nn.model import Batch, Model
from common.nn.sequences import Tokens


class Feature(Protocol):
    """One entry of a batch, made from the vectors that are stored for each story."""

    @property
    def reads(self) -> tuple[str, ...]:
        """The names of the stored vectors. Only those that some feature reads are prepared."""

    def lengths(self, stored: Lengths) -> Lengths:
        """Returns the room that each story takes in each stream that this feature adds."""

    def lay_out(self, rows: Rows) -> Any:
        """Returns the entry, as a tree of arrays with rows first."""

    def placeholder(self) -> Any:
        """Returns an entry of any size, with which to make a model's parameters."""


class Text:
    """The named token sequences of each story, joined into one stream of `Tokens`."""

    def __init__(self, *names: str) -> None:
        self.reads, self.stream = names, "+".join(names)

    def lengths(self, stored: Lengths) -> Lengths:
        return {self.stream: np.sum([stored[name] for name in self.reads], axis=0)}

    def lay_out(self, rows: Rows) -> Tokens:
        return rows.tokens(self.reads, self.stream)

    def placeholder(self) -> Tokens:
        return Tokens.placeholder()


class Labels:
    """Whole numbers: one for each place of another feature's `stream`, or else for each story.

    An empty place holds -1.
    """

    def __init__(self, name: str, stream: str | None = None) -> None:
        self.reads, self._stream = (name,), stream

    def lengths(self, stored: Lengths) -> Lengths:
        return {}

    def lay_out(self, rows: Rows) -> Int[np.ndarray, "rows width"]:
        labels = rows.feature(*self.reads)
        width = rows.widths[self._stream] if self._stream else rows.places.shape[1]
        return rows.stream(labels, width).lay_out(labels.values + 1) - 1

    def placeholder(self) -> Any:
        return jnp.zeros((1, 1), jnp.int32)


def vectors_read_by(model: Model) -> set[str]:
    """Returns the names of the stored vectors that the model's inputs and labels are made from."""
    return {name for x in (*model.inputs.values(), *model.labels.values()) for name in x.reads}


@dataclass(frozen=True)
class Collator:
    """Lays stories out as the batch that `model` reads."""

    model: Model
    special: SpecialTokens
    table: np.ndarray | None = field(default=None, compare=False, repr=False)
    """The array that a batch's `TableRows` point into."""
    has_labels: bool = True

    def without_labels(self) -> "Collator":
        return replace(self, has_labels=False)

    def lengths(self, stored: Lengths) -> Lengths:
        """Returns the room that each story takes in each stream, the decoder's first."""
        lengths = {"target": stored["target"] - 1}
        for feature in (*self._inputs.values(), *self._labels.values()):
            lengths |= feature.lengths(stored)
        return lengths

    def collate(
        self, split: Split, places: Int[np.ndarray, "rows slots"], widths: Mapping[str, int]
    ) -> Batch:
        """Returns the batch with the stories at `places`, and the given width for each stream."""
        rows = Rows(split, places, widths, self.special, self.model.vocab_size)
        return {
            "inputs": {name: feature.lay_out(rows) for name, feature in self._inputs.items()},
            "target": rows.target,
            **{name: feature.lay_out(rows) for name, feature in self._labels.items()},
        }

    @functools.cached_property
    def _inputs(self) -> Mapping[str, Feature]:
        return self.model.inputs

    @functools.cached_property
    def _labels(self) -> Mapping[str, Feature]:
        return self.model.labels if self.has_labels else {}
