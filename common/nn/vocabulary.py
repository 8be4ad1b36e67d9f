"""Word embeddings, which also turn states into logits."""

import contextlib
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from common.base.errors import require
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
        self,
        states: Float[Array, "*shape width"],
        labels: Int[Array, "*shape"],
        *,
        smoothing: float = 0.0,
    ) -> Float[Array, "*shape"]:
        """Returns the cross-entropy of each label under `logits`.

        The label's own logit is computed apart, in float32. The others are a step's largest array
        by far, and are kept in the type of `states`.

        With `smoothing`, the gradient is that of the loss with smoothed labels. The value is still
        the plain cross-entropy, so that no model can report the other as a perplexity.
        """
        bias, flat = self._bias(), states.reshape(-1, self.width)
        table = self.embedding
        if self.centred:
            table -= jax.lax.stop_gradient(table[: self.size].mean(0))
        words = jnp.take(table, labels, axis=0).astype(states.dtype)
        words = jax.lax.optimization_barrier(words)  # Gathered once.
        own = (states.astype(jnp.float32) * words).sum(-1) + bias[labels]
        others = _log_sum_of_others(flat, table, bias, labels.ravel())
        losses = jax.nn.softplus(others.reshape(labels.shape) - own)
        if not smoothing:
            return losses
        # The mean loss of all labels exceeds this one's by its logit less the mean logit.
        mean = (states.astype(jnp.float32) * table[: self.size].mean(0)).sum(-1)
        excess = own - mean - bias[: self.size].mean()
        return losses + smoothing * (excess - jax.lax.stop_gradient(excess))

    @nn.compact
    def _bias(self) -> Float[Array, " vocabulary"]:
        shape = (padded_size(self.size),)
        bias = (
            self.param("bias", nn.initializers.zeros, shape) if self.use_bias else jnp.zeros(shape)
        )
        return jnp.where(jnp.arange(len(bias)) < self.size, bias, -1e30)


@contextlib.contextmanager
def smoothed_labels(smoothing: float) -> Iterator[None]:
    """Gives `smoothing` to every `Vocabulary.losses` in the block, wherever a model calls it."""
    if not smoothing:
        yield
        return
    is_used = False

    def add_smoothing(method: Any, args: Any, options: Any, context: Any) -> Any:
        nonlocal is_used
        if isinstance(context.module, Vocabulary) and context.method_name == "losses":
            is_used, options = True, {"smoothing": smoothing, **options}
        return method(*args, **options)

    with nn.intercept_methods(add_smoothing):
        yield
    require(
        is_used,
        "train.label_smoothing would have no effect: this model's loss does not come from "
        "Vocabulary.losses",
    )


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
