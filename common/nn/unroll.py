"""The loop of every recurrent layer. It runs along packed rows and starts again at each border."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from common.nn.products import product, transposed_product

Matrix = Float[Array, "*rows inputs outputs"]
"""A kernel, or with a first axis a matrix for each row, such as attention's keys."""
Matrices = dict[str, Matrix]
Offsets = dict[str, Float[Array, "rows length _outputs"]]
Multiply = Callable[[str, Array], Array]
"""(a matrix's name, vectors) -> their products with it, in float32."""
Cell = Callable[[Multiply, Any, Any], Any]
"""(multiply, the state, what is given for this position) -> the next state."""


def unroll(
    cell: Cell,
    matrices: Matrices,
    offsets: Offsets,
    segments: Int[Array, "rows length"],
    start: Any,
    given: Any = None,
    reverse: bool = False,
) -> Any:
    """Returns the state after each position. All trees of arrays have rows, then positions, first.

    The cell multiplies by each matrix exactly once, and must close over no traced array. `offsets`
    are added to the products of the same name. `start` is read wherever a segment begins.

    Each matrix's gradient is one product after the loop, and not a sum rewritten at each step.
    """
    continues = segments == jnp.roll(segments, -1 if reverse else 1, axis=1)
    continues = continues.at[:, -1 if reverse else 0].set(False)
    # An offset's gradient is its product's, so every product needs one.
    zeros = {name: jnp.zeros((*segments.shape, x.shape[-1])) for name, x in matrices.items()}
    start = jax.tree.map(lambda x: x.astype(jnp.float32), start)
    positions = _swapped((zeros | offsets, continues, start, given))
    return _swapped(_scan(cell, reverse, matrices, positions))


def multiplier(matrices: Matrices, offsets: dict[str, Array]) -> Multiply:
    """Returns what a cell multiplies with at one position, for a step outside `unroll`."""
    return lambda name, x: times(x, matrices[name]) + offsets.get(name, 0)


def times(x: Float[Array, "rows *n inputs"], matrix: Matrix) -> Float[Array, "rows *n outputs"]:
    """Returns the product, which is computed in the matrix's type, as float32."""
    x = x.astype(matrix.dtype)
    if matrix.ndim == 3:
        return jnp.einsum("r...i,rio->r...o", x, matrix, preferred_element_type=jnp.float32)
    flat = product(x.reshape(-1, len(matrix)), matrix)
    return flat.reshape(*x.shape[:-1], -1).astype(jnp.float32)


def _swapped(tree: Any) -> Any:
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)


def _run(cell: Cell, reverse: bool, matrices: Matrices, positions: Any) -> tuple[Any, Any]:
    """Returns the state after each position, and the vectors that met each matrix there."""

    def advance(state: Any, position: Any) -> tuple[Any, Any]:
        offsets, continues, start, given = position
        read: dict[str, Array] = {}

        def multiply(name: str, x: Array) -> Array:
            assert name not in read, f"the cell multiplies by {name} twice"
            read[name] = x.astype(matrices[name].dtype)
            return multiplier(matrices, offsets)(name, x)

        state = jax.tree.map(lambda a, b: jax.vmap(jnp.where)(continues, a, b), state, start)
        state = cell(multiply, state, given)
        return state, (state, read)

    unread = jax.tree.map(lambda x: jnp.zeros_like(x[0]), positions[2])
    return jax.lax.scan(advance, unread, positions, reverse=reverse)[1]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _scan(cell: Cell, reverse: bool, matrices: Matrices, positions: Any) -> Any:
    return _run(cell, reverse, matrices, positions)[0]


def _forward(cell: Cell, reverse: bool, matrices: Matrices, positions: Any) -> tuple[Any, Any]:
    run = functools.partial(_run, cell, reverse, matrices)
    states, pull_back, read = jax.vjp(run, positions, has_aux=True)
    return states, (pull_back, read, matrices)


def _backward(cell: Cell, reverse: bool, kept: Any, errors: Any) -> tuple[Matrices, Any]:
    pull_back, read, matrices = kept
    (of_positions,) = pull_back(errors)

    def gradient(matrix: Matrix, vectors: Array, of_products: Array) -> Matrix:
        # Rows first, which is how they are split over devices.
        a, b = _swapped((vectors, of_products.astype(matrix.dtype)))
        if matrix.ndim == 3:
            return jnp.matmul(a.mT, b, preferred_element_type=jnp.float32).astype(matrix.dtype)
        return transposed_product(a.reshape(-1, a.shape[-1]), b.reshape(-1, b.shape[-1]), a.dtype)

    return jax.tree.map(gradient, matrices, read, of_positions[0]), of_positions


_scan.defvjp(_forward, _backward)
