"""Dense, normalisation and dropout layers, written to spare an accelerator's memory."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from common.nn.products import product

NORMAL = nn.initializers.normal(0.02)

Outputs = Float[Array, "*rows length features"]


class Dense(nn.Module):
    """A dense layer with the parameters and the results of Flax's own."""

    features: int
    use_bias: bool = True
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Float[Array, "*rows length inputs"]) -> Outputs:
        kernel = self.param("kernel", NORMAL, (x.shape[-1], self.features))
        # Between two matrices, the kernel's gradient needs no transposed copy of the activations.
        flat = product(x.reshape(-1, len(kernel)).astype(self.dtype), kernel.astype(self.dtype))
        outputs = flat.reshape(*x.shape[:-1], self.features)
        if not self.use_bias:
            return outputs
        return _add_bias(outputs, self.param("bias", nn.initializers.zeros, (self.features,)))


def sum_positions(x: Outputs) -> Float[Array, " features"]:
    """Sums row by row first, which XLA does in the kernel that makes `x`, and in float32."""
    of_rows = jax.lax.optimization_barrier(x.sum(-2, jnp.float32))
    return of_rows.reshape(-1, x.shape[-1]).sum(0)


@jax.custom_vjp
def _add_bias(x: Outputs, bias: Float[Array, " features"]) -> Outputs:
    return x + bias.astype(x.dtype)


_add_bias.defvjp(lambda x, bias: (_add_bias(x, bias), None), lambda _, x: (x, sum_positions(x)))


Vectors = Float[Array, "*rows length width"]
Weights = Float[Array, " width"]


class LayerNorm(nn.Module):
    """A layer norm with the parameters and results of Flax's own, and its gradient written out."""

    epsilon: float
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Vectors) -> Vectors:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        return _normalise(self.epsilon, x, scale, bias).astype(self.dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _normalise(epsilon: float, x: Vectors, scale: Weights, bias: Weights) -> Vectors:
    return _forward(epsilon, x, scale, bias)[0]


@functools.partial(jax.jit, static_argnums=0)
def _forward(epsilon: float, x: Vectors, scale: Weights, bias: Weights) -> tuple[Vectors, Any]:
    wide = x.astype(jnp.float32)
    mean, mean_square = wide.mean(-1, keepdims=True), (wide * wide).mean(-1, keepdims=True)
    inverse = jax.lax.rsqrt(jnp.maximum(mean_square - mean * mean, 0) + epsilon)
    return ((wide - mean) * (inverse * scale) + bias).astype(x.dtype), (x, mean, inverse, scale)


@functools.partial(jax.jit, static_argnums=0)
def _backward(_: float, kept: Any, errors: Vectors) -> tuple[Vectors, Weights, Weights]:
    # Or XLA would keep the forward pass's float32 values instead of computing them again.
    x, mean, inverse, scale = jax.lax.optimization_barrier(kept)
    normal, errors = (x - mean) * inverse, errors.astype(jnp.float32)
    scaled = errors * scale
    along = scaled.mean(-1, keepdims=True) + normal * (scaled * normal).mean(-1, keepdims=True)
    of_x = ((scaled - along) * inverse).astype(x.dtype)
    return of_x, sum_positions(errors * normal), sum_positions(errors)


_normalise.defvjp(_forward, _backward)


class Dropout(nn.Module):
    """Drops elements when `apply` is given a "dropout" key, and only then."""

    rate: float

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        key = self.draw()
        return x if key is None else _drop(self.rate, key, x)

    def draw(self) -> PRNGKeyArray | None:
        """Returns the key of one mask for `kept`, or None if nothing is to be dropped."""
        return self.make_rng("dropout") if self.rate and self.has_rng("dropout") else None


def kept(
    rate: float, key: PRNGKeyArray | None, x: Float[Array, "*shape"]
) -> Float[Array, "*shape"]:
    """Returns `x` with zeros where the key's mask drops it. The rest is not scaled up."""
    if key is None:
        return x
    return jnp.where(_hashed_bits(key, x.shape) >= np.uint32(rate * 2**32), x, 0)


@functools.partial(jax.jit, static_argnums=0)  # Traced once for each shape.
def _drop(rate: float, key: PRNGKeyArray, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return kept(rate, key, x / (1 - rate))


def _hashed_bits(key: PRNGKeyArray, shape: tuple[int, ...]) -> UInt32[Array, "*shape"]:
    """Returns a keyed hash of each element's index, with MurmurHash3's mixing constants.

    Threefry spends over a hundred operations on each element. This spends ten, fuses into the
    operation that uses it, and gives the same bits however the array is sharded.
    """
    first, second = jax.random.key_data(key)[-2:]
    bits = jnp.arange(np.prod(shape), dtype=jnp.uint32).reshape(shape) + first
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13) ^ second) * np.uint32(0xC2B2AE35)
    return (bits ^ (bits >> 16)) * np.uint32(0x9E3779B1)
