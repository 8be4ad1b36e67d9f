"""Matrix products in bfloat16, in the one form that XLA gives to a CPU's bfloat16 instructions.

That form has a float32 result, and sums over the last axis of the left side. XLA computes any other
in float32, at half the speed. Accelerators get the plain product.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Operands = tuple[Float[Array, "n k"], Float[Array, "k m"]]


def product(a: Float[Array, "n k"], b: Float[Array, "k m"]) -> Float[Array, "n m"]:
    return _half_product(a, b) if a.dtype == jnp.bfloat16 else a @ b


def transposed(x: Float[Array, "n k"]) -> Float[Array, "k n"]:
    """For the left side of a product."""

    def copied(x: Array) -> Array:  # XLA would fold a bare transpose back into the product.
        return jax.lax.optimization_barrier(x.T.ravel()).reshape(x.T.shape)

    if x.dtype != jnp.bfloat16:
        return x.T
    return jax.lax.platform_dependent(x, cpu=copied, default=jnp.transpose)


@jax.custom_vjp
def _half_product(a: Float[Array, "n k"], b: Float[Array, "k m"]) -> Float[Array, "n m"]:
    return _einsum("nk,km->nm", a, b)


def _gradients(kept: Operands, errors: Float[Array, "n m"]) -> Operands:
    a, b = kept
    return _einsum("nm,km->nk", errors, b), _einsum("kn,nm->km", transposed(a), errors)


_half_product.defvjp(lambda a, b: (_half_product(a, b), (a, b)), _gradients)


def _einsum(subscripts: str, a: Array, b: Array) -> Array:
    plain = functools.partial(jnp.einsum, subscripts)

    def through_float32(a: Array, b: Array) -> Array:
        return plain(a, b, preferred_element_type=jnp.float32).astype(a.dtype)

    return jax.lax.platform_dependent(a, b, cpu=through_float32, default=plain)
