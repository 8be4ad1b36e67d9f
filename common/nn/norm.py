"""Layer normalisation that keeps nothing of its input's size in float32."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from common.nn.dense import sum_positions

Vectors = Float[Array, "*rows length width"]
Weights = Float[Array, " width"]


class LayerNorm(nn.Module):
    """Has the parameters and the results of Flax's own, with the gradient written out."""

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
