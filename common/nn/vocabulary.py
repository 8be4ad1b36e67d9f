"""Word embeddings, which also turn states into logits."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from common.nn.attention import NORMAL

BLOCK = 128
"""The vocabulary is padded to a multiple of this, the width of a TPU's matrix unit."""


def padded_size(size: int) -> int:
    return size + -size % BLOCK


class Vocabulary(nn.Module):
    size: int
    width: int
    dtype: Any = jnp.float32

    def setup(self) -> None:
        self.embedding = self.param("embedding", NORMAL, (padded_size(self.size), self.width))

    def __call__(self, ids: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        return jnp.take(self.embedding, ids, axis=0)

    @nn.compact
    def logits(self, states: Float[Array, "*shape width"]) -> Float[Array, "*shape vocabulary"]:
        """In float32, with no probability on the padding."""
        bias = self.param("bias", nn.initializers.zeros, (padded_size(self.size),))
        logits = jnp.einsum(
            "...w,vw->...v",
            states,
            self.embedding.astype(self.dtype),
            preferred_element_type=jnp.float32,
        )
        return logits + jnp.where(jnp.arange(len(bias)) < self.size, bias, -1e30)
