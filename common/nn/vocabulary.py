"""Word embeddings, which also turn states into logits."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from common.nn.layers import NORMAL
from common.nn.products import product, transposed_product

BLOCK = 128
"""The vocabulary is padded to a multiple of this, the width of a TPU's matrix unit."""


def padded_size(size: int) -> int:
    return size + -size % BLOCK


class Vocabulary(nn.Module):
    size: int
    width: int
    use_bias: bool = True
    centred: bool = False
    """Whether the loss first takes the mean off the embeddings, which changes no probability.

    GPT-2's logits lie near -100, where bfloat16 has steps of a half.
    """
    embedding_init: nn.initializers.Initializer = NORMAL

    def setup(self) -> None:
        shape = padded_size(self.size), self.width
        self.embedding = self.param("embedding", self.embedding_init, shape)

    def __call__(self, ids: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        return jnp.take(self.embedding, ids, axis=0)

    def logits(self, states: Float[Array, "*shape width"]) -> Float[Array, "*shape vocabulary"]:
        """Returns float32 logits, with no probability on the padding."""
        table = self.embedding.astype(states.dtype)
        return jnp.matmul(states, table.T, preferred_element_type=jnp.float32) + self._bias()

    def losses(
        self, states: Float[Array, "*shape width"], labels: Int[Array, "*shape"]
    ) -> Float[Array, "*shape"]:
        """Returns the cross-entropy of each label under `logits`.

        The label's own logit is computed apart, in float32. The others are a step's largest array
        by far, and are kept in the type of `states`.
        """
        bias, flat = self._bias(), states.reshape(-1, self.width)
        table = self.embedding
        if self.centred:
            table -= jax.lax.stop_gradient(table[: self.size].mean(0))
        words = jnp.take(table, labels, axis=0).astype(states.dtype)
        words = jax.lax.optimization_barrier(words)  # Gathered once.
        own = (states.astype(jnp.float32) * words).sum(-1) + bias[labels]
        others = _log_sum_of_others(flat, table, bias, labels.ravel())
        return jax.nn.softplus(others.reshape(labels.shape) - own)

    @nn.compact
    def _bias(self) -> Float[Array, " vocabulary"]:
        shape = (padded_size(self.size),)
        bias = (
            self.param("bias", nn.initializers.zeros, shape) if self.use_bias else jnp.zeros(shape)
        )
        return jnp.where(jnp.arange(len(bias)) < self.size, bias, -1e30)


@jax.custom_vjp
def _log_sum_of_others(
    states: Float[Array, "n width"],
    embedding: Float[Array, "vocabulary width"],
    bias: Float[Array, " vocabulary"],
    labels: Int[Array, " n"],
) -> Float[Array, " n"]:
    """Returns the log-sum-exp of all logits but the label's. Its gradient is only products."""
    return _forward(states, embedding, bias, labels)[0]


def _forward(states: Array, embedding: Array, bias: Array, labels: Array) -> tuple[Array, Any]:
    table = embedding.astype(states.dtype)
    # In blocks, or XLA splits the sum itself and writes its terms out in float32.
    blocks = -1, len(table) // BLOCK, BLOCK
    is_label = jnp.arange(len(table)).reshape(blocks) == labels[:, None, None]
    logits = product(states, table.T).reshape(blocks) + bias.reshape(blocks)
    logits = jnp.where(is_label, -jnp.inf, logits)
    highest = logits.max((1, 2))
    powers = jnp.exp(logits - highest[:, None, None])
    powers, totals = jax.lax.optimization_barrier((powers.astype(states.dtype), powers.sum(2)))
    total = totals.sum(1)
    return highest + jnp.log(total), (states, table, powers.reshape(len(states), -1), total)


def _backward(kept: Any, errors: Float[Array, " n"]) -> tuple[Array, Array, Array, None]:
    states, table, powers, total = kept
    scale, dtype = (errors / total)[:, None], states.dtype
    # XLA would multiply by a single column in float32, after a copy of `powers` in that type.
    column = jnp.pad(scale.astype(dtype), [(0, 0), (0, 7)])
    return (
        (product(powers, table) * scale).astype(dtype),
        transposed_product(powers, (states * scale).astype(dtype), jnp.float32),
        transposed_product(powers, column, jnp.float32)[:, 0],
        None,
    )


_log_sum_of_others.defvjp(_forward, _backward)
