"""Multi-head attention, with keys and values that can be computed once and kept."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from common.nn.dropout import Dropout

NORMAL = nn.initializers.normal(0.02)


class KeyValues(NamedTuple):
    keys: Float[Array, "rows heads length depth"]
    values: Float[Array, "rows heads length depth"]


class Attention(nn.Module):
    width: int
    heads: int
    dropout: float
    dtype: Any
    use_bias: bool = True

    def setup(self) -> None:
        def dense(use_bias: bool) -> nn.Dense:
            return nn.Dense(self.width, use_bias, self.dtype, kernel_init=NORMAL)

        self.query = dense(self.use_bias)
        # A key bias adds the same number to all of a query's scores, which softmax ignores.
        self.key = dense(False)
        self.value = dense(self.use_bias)
        self.output = dense(self.use_bias)
        self.drop = Dropout(self.dropout)

    def project(self, x: Float[Array, "rows keys width"]) -> KeyValues:
        return KeyValues(self._split_heads(self.key(x)), self._split_heads(self.value(x)))

    def __call__(
        self,
        x: Float[Array, "rows queries width"],
        source: KeyValues,
        mask: Bool[Array, "#rows #queries keys"],
    ) -> Float[Array, "rows queries width"]:
        queries = self._split_heads(self.query(x))
        scores = jnp.einsum(
            "rhqd,rhkd->rhqk",
            queries * queries.shape[-1] ** -0.5,
            source.keys,
            preferred_element_type=jnp.float32,
        )
        # Finite, so that a query with nothing to attend to gives no NaN.
        weights = jax.nn.softmax(jnp.where(mask[:, None], scores, -1e30))
        self.sow("intermediates", "weights", weights)
        mixed = jnp.einsum("rhqk,rhkd->rqhd", self.drop(weights.astype(self.dtype)), source.values)
        return self.output(mixed.reshape(x.shape))

    def _split_heads(self, x: Float[Array, "rows n width"]) -> Float[Array, "rows heads n depth"]:
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
