"""Starts a model from the weights of a trained one, which is its parent."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from common.base.errors import require
from common.nn.model import Model
from common.nn.params import Params, parameter_shapes, summarise_paths
from common.nn.vocabulary import padded_size
from common.text.tokenizer import Tokenizer

RowNames = Mapping[str, Sequence[str]]
"""By path, what each row stands for in the tables that the tokenizer does not index."""


@dataclass(frozen=True, eq=False)
class Parent:
    """A trained model's weights by path, and the meaning of its tables' rows."""

    name: str
    weights: Mapping[str, np.ndarray]
    tokenizer: Tokenizer
    row_names: RowNames

    def record(self) -> dict[str, str]:
        """Returns its name and a hash of its weights, whichever kind of file they came from."""
        digest = hashlib.sha256()
        for path, x in sorted(self.weights.items()):
            digest.update(f"{path}{x.shape}".encode())
            digest.update(np.ascontiguousarray(x, np.float32).data)
        return {"name": self.name, "sha256": digest.hexdigest()}


@dataclass(frozen=True, eq=False)
class _Transfer:
    """One of the parent's weights that fits. For a table, `rows` pairs ours with the parent's."""

    source: str
    axis: int = 0
    rows: Mapping[int, int] | None = None
    new_rows: int = 0


class WarmStart:
    """The parent's weights that fit a model. A parent with none is refused."""

    def __init__(
        self, parent: Parent, model: Model, tokenizer: Tokenizer, row_names: RowNames
    ) -> None:
        self._parent = parent
        flat = flatten_dict(parameter_shapes(model), sep="/")
        self._shapes = {path: x.shape for path, x in flat.items()}
        axes, tokens = _token_axes(self._shapes, model.vocab_size), _tokens(tokenizer)
        parent_tokens = _tokens(parent.tokenizer)
        self._transfers: dict[str, _Transfer] = {}
        for path, shape in self._shapes.items():
            module, slash, rest = path.partition("/")
            copied = model.copied_modules.get(module, module) + slash + rest
            source = path if path in parent.weights else copied
            if source not in parent.weights:
                continue
            names: tuple[Sequence[str], Sequence[str]] = (), ()
            if path in row_names:
                names = row_names[path], parent.row_names.get(source, ())
            elif path in axes:
                names = tokens, parent_tokens
            found = parent.weights[source].shape
            if transfer := _transfer(source, shape, found, axes.get(path, 0), *names):
                self._transfers[path] = transfer
        require(
            self._transfers,
            f"train.init_from: none of the weights of {parent.name} fits this model, by path and "
            "shape; choose the architecture, sizes and pretrained model that it was trained with",
        )

    @property
    def loaded(self) -> set[str]:
        """The paths of the model's weights that come from the parent, wholly or in part."""
        return set(self._transfers)

    def applied_to(self, params: Params) -> Params:
        """Returns `params` with the parent's weights in place of those that they fit."""
        flat = flatten_dict(params, sep="/")
        for path, transfer in self._transfers.items():
            theirs = self._parent.weights[transfer.source]
            if transfer.rows is None:
                flat[path] = theirs
                continue
            flat[path] = np.array(flat[path])
            own, theirs = (np.moveaxis(x, transfer.axis, 0) for x in (flat[path], theirs))
            own[list(transfer.rows)] = theirs[list(transfer.rows.values())]
        return unflatten_dict(flat, sep="/")

    def summary(self) -> str:
        """Returns what was loaded, what is new, and what was left of the parent."""
        own, theirs, transfers = self._shapes.keys(), self._parent.weights.keys(), self._transfers
        new = summarise_paths(own - transfers.keys(), own)
        new += [
            f"{x.new_rows:,} of {x.new_rows + len(x.rows):,} rows of {path}"
            for path, x in transfers.items()
            if x.rows and x.new_rows
        ]
        left = summarise_paths(theirs - {x.source for x in transfers.values()}, theirs)
        copies = {
            f"{path.partition('/')[0]} from its {x.source.partition('/')[0]}"
            for path, x in transfers.items()
            if x.source != path
        }
        lines = [
            f"Starting from {self._parent.name}: {len(transfers)} of {len(own)} weights are loaded",
            f"  New: {', '.join(new) or 'nothing'}",
            f"  Left behind: {', '.join(left) or 'nothing'}",
        ]
        if copies:
            lines.append(f"  Copied: {', '.join(sorted(copies))}")
        return "\n".join(lines)


def _transfer(
    source: str,
    shape: tuple[int, ...],
    found: tuple[int, ...],
    axis: int,
    names: Sequence[str],
    parent_names: Sequence[str],
) -> _Transfer | None:
    """Returns how a weight of the shape `found` gives one of `shape`, or None if it cannot."""
    if shape == found and names == parent_names:
        return _Transfer(source)
    if not names or len(shape) != len(found) or found[axis] < len(parent_names):
        return None
    if (shape[:axis], shape[axis + 1 :]) != (found[:axis], found[axis + 1 :]):
        return None
    numbers = {name: number for number, name in enumerate(parent_names)}
    rows = {own: numbers[name] for own, name in enumerate(names) if name in numbers}
    return _Transfer(source, axis, rows, len(names) - len(rows)) if rows else None


def _token_axes(shapes: Mapping[str, tuple[int, ...]], vocab_size: int) -> dict[str, int]:
    """Returns, for each embedding and output table and its bias, the axis that ids index."""
    sizes, axes = {vocab_size, padded_size(vocab_size)}, {}
    # A dense layer is as wide as the vocabulary by chance if any layer reads that many numbers.
    widths = {x[0] for path, x in shapes.items() if path.endswith("kernel") and x}
    for path, shape in shapes.items():
        module, _, name = path.rpartition("/")
        if name == "embedding" and len(shape) == 2 and shape[0] in sizes:
            axes[path] = 0
        elif name == "kernel" and len(shape) == 2 and shape[1] in {vocab_size} - widths:
            axes[path] = 1
        if path in axes and f"{module}/bias" in shapes:
            axes[f"{module}/bias"] = 0
    return axes


def _tokens(tokenizer: Tokenizer) -> list[str]:
    return list(map(tokenizer.token_of, range(len(tokenizer))))
