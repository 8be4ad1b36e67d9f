"""Multi-head attention, with keys and values that can be computed once and kept."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from common.nn.dense import dense
from common.nn.dropout import Dropout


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
        self.query = dense(self.width, self.use_bias, self.dtype)
        # A key bias adds the same number to all of a query's scores, which softmax ignores.
        self.key = dense(self.width, False, self.dtype)
        self.value = dense(self.width, self.use_bias, self.dtype)
        self.output = dense(self.width, self.use_bias, self.dtype)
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
