"""Dropout whose random bits cost a few integer operations."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


class Dropout(nn.Module):
    """Active when `apply` is given a "dropout" key, and only then."""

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
    """A keyed hash of each element's index, with MurmurHash3's mixing constants.

    Threefry spends over a hundred operations on each element. This spends ten, fuses into the
    operation that uses it, and gives the same bits however the array is sharded.
    """
    first, second = jax.random.key_data(key)[-2:]
    bits = jnp.arange(np.prod(shape), dtype=jnp.uint32).reshape(shape) + first
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13) ^ second) * np.uint32(0xC2B2AE35)
    return (bits ^ (bits >> 16)) * np.uint32(0x9E3779B1)
