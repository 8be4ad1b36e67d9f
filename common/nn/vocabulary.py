"""Word embeddings, which also turn states into logits."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from common.nn.dense import NORMAL

BLOCK = 128
"""The vocabulary is padded to a multiple of this, the width of a TPU's matrix unit."""


def padded_size(size: int) -> int:
    return size + -size % BLOCK


class Vocabulary(nn.Module):
    size: int
    width: int

    def setup(self) -> None:
        self.embedding = self.param("embedding", NORMAL, (padded_size(self.size), self.width))

    def __call__(self, ids: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        return jnp.take(self.embedding, ids, axis=0)

    def logits(self, states: Float[Array, "*shape width"]) -> Float[Array, "*shape vocabulary"]:
        """In float32, with no probability on the padding."""
        return _logits(states, self.embedding, self._bias())

    def losses(
        self, states: Float[Array, "*shape width"], labels: Int[Array, "*shape"]
    ) -> Float[Array, "*shape"]:
        """The cross-entropy of each label under `logits`."""
        flat = states.reshape(-1, self.width)
        return _losses(flat, self.embedding, self._bias(), labels.ravel()).reshape(labels.shape)

    @nn.compact
    def _bias(self) -> Float[Array, " vocabulary"]:
        bias = self.param("bias", nn.initializers.zeros, (padded_size(self.size),))
        return jnp.where(jnp.arange(len(bias)) < self.size, bias, -1e30)


def _product(subscripts: str, a: Array, b: Array) -> Array:
    return jnp.einsum(subscripts, a, b.astype(a.dtype), preferred_element_type=jnp.float32)


def _logits(states: Array, embedding: Array, bias: Array) -> Float[Array, "*shape vocabulary"]:
    return _product("...w,vw->...v", states, embedding) + bias


@jax.custom_vjp
def _losses(
    states: Float[Array, "n width"],
    embedding: Float[Array, "vocabulary width"],
    bias: Float[Array, " vocabulary"],
    labels: Int[Array, " n"],
) -> Float[Array, " n"]:
    """The logits are a step's largest array by far, so their gradient is written out.

    JAX's own would pass over them more often, and multiply in float32 whatever `states` are in.
    """
    return _forward(states, embedding, bias, labels)[0]


def _forward(states: Array, embedding: Array, bias: Array, labels: Array) -> tuple[Array, Any]:
    logits = _logits(states, embedding, bias)
    log_total = jax.nn.logsumexp(logits, axis=-1)
    chosen = jnp.take_along_axis(logits, labels[:, None], axis=-1)[:, 0]
    return log_total - chosen, (states, embedding, labels, logits, log_total)


def _backward(kept: Any, weights: Float[Array, " n"]) -> tuple[Array, Array, Array, None]:
    states, embedding, labels, logits, log_total = kept
    probabilities = jnp.exp(logits - log_total[:, None])
    errors = (probabilities - jax.nn.one_hot(labels, len(embedding))).astype(states.dtype)
    return (
        (_product("nv,vw->nw", errors, embedding) * weights[:, None]).astype(states.dtype),
        _product("nv,nw->wv", errors, states * weights[:, None]).T,
        _product("nv,n->v", errors, weights),
        None,
    )


_losses.defvjp(_forward, _backward)
