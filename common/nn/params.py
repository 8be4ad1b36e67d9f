"""Parameter trees. A model's `trace` method runs each of its parts once, on placeholders."""

import functools
import itertools
import re
from collections.abc import Collection
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, PRNGKeyArray

Params = dict[str, Any]

_LARGE_MATRIX = re.compile(r"/layers_\d+/.+/kernel$|^vocabulary/embedding$")


def _init(model: nn.Module, key: PRNGKeyArray) -> Params:
    return dict(model.init(key, method="trace")["params"])


def parameter_shapes(model: nn.Module) -> Params:
    return jax.tree.map(lambda shape: shape, _traced_shapes(model))  # A copy, to keep or change.


def parameter_paths(model: nn.Module) -> list[str]:
    return list(flatten_dict(_traced_shapes(model), sep="/"))


def summarise_paths(chosen: Collection[str], every: Collection[str]) -> list[str]:
    """Returns the chosen paths, with a module's name in place of all its parameters."""

    def prefixes(path: str) -> list[str]:
        return list(itertools.accumulate(path.split("/"), lambda a, b: f"{a}/{b}"))

    mixed = {prefix for path in set(every) - set(chosen) for prefix in prefixes(path)}
    return sorted({next(x for x in prefixes(path) if x not in mixed) for path in chosen})


@functools.cache
def _traced_shapes(model: nn.Module) -> Params:
    return jax.eval_shape(functools.partial(_init, model), jax.random.key(0))


def initialise(model: nn.Module, seed: int, given: Params | None = None) -> Params:
    """Returns the model's parameters: from `given` where it has them, and otherwise random."""
    wanted, known = flatten_dict(parameter_shapes(model)), flatten_dict(given or {})
    params = {path: known[path] for path in wanted if path in known}

    @jax.jit  # Under jit, the parameters that are not returned are never computed.
    def fresh(key: PRNGKeyArray) -> dict[tuple[str, ...], jax.Array]:
        return {path: x for path, x in flatten_dict(_init(model, key)).items() if path not in known}

    if len(params) < len(wanted):
        params |= jax.device_get(fresh(jax.random.key(seed)))
    return unflatten_dict(params)


def rounded(params: Params, dtype: Any) -> dict[str, Array]:
    """Returns, by path, the large matrices as a model that computes in `dtype` would round them."""
    flat = {} if dtype == jnp.float32 else flatten_dict(params, sep="/")
    return {path: x.astype(dtype) for path, x in flat.items() if _LARGE_MATRIX.search(path)}


def replaced(params: Params, by_path: dict[str, Array]) -> Params:
    """Returns the tree with the given arrays at their paths, such as `vocabulary/embedding`."""
    return unflatten_dict(flatten_dict(params, sep="/") | by_path, sep="/")
