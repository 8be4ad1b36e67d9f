"""Turns PyTorch tensors into a parameter tree, by a table of names."""

import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from common.base.errors import require
from common.nn.params import Params
from common.nn.vocabulary import padded_size

Tensors = Mapping[str, np.ndarray]
Row = tuple[str, str, Callable[[np.ndarray], np.ndarray]]
"""A row has our path, their name, and the function from their tensor to ours."""


def unchanged(tensor: np.ndarray) -> np.ndarray:
    return tensor


def pad_vocabulary(tensor: np.ndarray) -> np.ndarray:
    spare = padded_size(len(tensor)) - len(tensor)
    return np.pad(tensor, [(0, spare)] + [(0, 0)] * (tensor.ndim - 1))


def resize_vocabulary(params: Params, known: int, size: int, seed: int) -> Params:
    """Returns `params` with `size` tokens: the first `known`, then random ones like those."""
    kept = {name: values[:known] for name, values in params["vocabulary"].items()}
    embedding = kept["embedding"]
    noise = np.random.default_rng(seed).standard_normal((size - known, embedding.shape[1]))
    added = {
        "embedding": embedding.mean(0) + noise * embedding.std(0),
        "bias": np.zeros(len(noise)),
    }
    joined = {name: np.concatenate([kept[name], added[name]], dtype=np.float32) for name in kept}
    return {**params, "vocabulary": {name: pad_vocabulary(x) for name, x in joined.items()}}


def module_rows(ours: str, theirs: str) -> list[Row]:
    """Returns the rows of a layer norm if our name says so, and otherwise of a dense layer."""
    bias: Row = (f"{ours}/bias", f"{theirs}.bias", unchanged)
    if ours.endswith("norm"):
        return [(f"{ours}/scale", f"{theirs}.weight", unchanged), bias]
    kernel: Row = (f"{ours}/kernel", f"{theirs}.weight", np.transpose)
    return [kernel] if ours.endswith("/key") else [kernel, bias]


def layer_rows(ours: str, theirs: str, layers: int, modules: Mapping[str, str]) -> list[Row]:
    """Returns the rows of a stack's layers. `modules` maps our names within a layer to theirs."""
    return [
        row
        for layer in range(layers)
        for our_name, their_name in modules.items()
        for row in module_rows(
            f"{ours}/layers_{layer}/{our_name}", f"{theirs}.{layer}.{their_name}"
        )
    ]


def convert(source: str, tensors: Tensors, table: list[Row], shapes: Params, unused: str) -> Params:
    """Returns the parameter tree that `table` makes of the tensors, which `source` names in errors.

    Refuses missing and misshapen tensors, and unknown ones that `unused` does not match.
    """
    names = {theirs for _, theirs, _ in table}
    missing = names - tensors.keys()
    require(not missing, f"{source}: tensors are missing: {_some(missing)}")
    unknown = {name for name in tensors.keys() - names if not re.search(unused, name)}
    require(not unknown, f"{source}: has unknown tensors: {_some(unknown)}")
    expected, params = flatten_dict(shapes, sep="/"), {}
    for ours, theirs, transform in table:
        params[ours] = np.ascontiguousarray(transform(tensors[theirs]), np.float32)
        require(
            params[ours].shape == expected[ours].shape,
            f"{source}: {theirs} has shape {tensors[theirs].shape}, which does not fit config.json",
        )
    return unflatten_dict(params, sep="/")


def _some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:4]) + (f" and {len(ordered) - 4} more" if len(ordered) > 4 else "")
