"""Dropout whose random bits cost a few integer operations."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


class Dropout(nn.Module):
    """Active when `apply` is given a "dropout" key, and only then."""

    rate: float

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        if self.rate == 0 or not self.has_rng("dropout"):
            return x
        keep = _hashed_bits(self.make_rng("dropout"), x.shape) >= np.uint32(self.rate * 2**32)
        return jnp.where(keep, x / (1 - self.rate), 0)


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
