"""Matrix products, in the one form that XLA gives to a CPU's bfloat16 instructions.

That form has a float32 result, and sums over the last axis of the left side. XLA computes any other
in float32, at half the speed. Accelerators, and float32, get the plain product.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Operands = tuple[Float[Array, "n k"], Float[Array, "k m"]]
P = ParamSpec("P")
T = TypeVar("T")


def true_float32(program: Callable[P, T]) -> Callable[P, T]:
    """Makes a program's float32 products float32, unless the user has set JAX's own precision.

    By default they are TF32 on a GPU and bfloat16 on a TPU. Other types are not affected.
    """

    @functools.wraps(program)
    def traced(*args: P.args, **options: P.kwargs) -> T:
        chosen = jax.config.values["jax_default_matmul_precision"]
        with jax.default_matmul_precision(chosen or "highest"):
            return program(*args, **options)

    return traced


def product(a: Float[Array, "n k"], b: Float[Array, "k m"]) -> Float[Array, "n m"]:
    """Returns `a @ b`, with gradients that take the same form."""
    return _half_product(a, b) if a.dtype == jnp.bfloat16 else a @ b


def transposed_product(
    a: Float[Array, "n k"], b: Float[Array, "n m"], dtype: Any
) -> Float[Array, "k m"]:
    """Returns `a.T @ b` in `dtype`."""
    if a.dtype != jnp.bfloat16:
        return (b.T @ a).T.astype(dtype)  # On a CPU this is the faster way round for a wide `a`.

    def copying(a: Array, b: Array) -> Array:
        # Without the barrier, XLA would fold the transpose back into the product.
        return _through_float32(
            jax.lax.optimization_barrier(a.T.ravel()).reshape(a.T.shape), b, dtype
        )

    def plain(a: Array, b: Array) -> Array:
        return jnp.matmul(a.T, b, preferred_element_type=dtype)

    return jax.lax.platform_dependent(a, b, cpu=copying, default=plain)


def _through_float32(a: Array, b: Array, dtype: Any) -> Array:
    return jnp.matmul(a, b, preferred_element_type=jnp.float32).astype(dtype)


@jax.custom_vjp
@jax.jit  # Traced once for each shape, and not for each layer.
def _half_product(a: Float[Array, "n k"], b: Float[Array, "k m"]) -> Float[Array, "n m"]:
    on_cpu = functools.partial(_through_float32, dtype=a.dtype)
    return jax.lax.platform_dependent(a, b, cpu=on_cpu, default=jnp.matmul)


@jax.jit
def _gradients(kept: Operands, errors: Float[Array, "n m"]) -> Operands:
    a, b = kept
    return _half_product(errors, b.T), transposed_product(a, errors, b.dtype)


_half_product.defvjp(lambda a, b: (_half_product(a, b), (a, b)), _gradients)
