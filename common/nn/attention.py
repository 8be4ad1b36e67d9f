"""Multi-head attention, with keys and values that can be computed once and kept."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from common.nn.dense import dense
from common.nn.dropout import Dropout


class KeyValues(NamedTuple):
    """Laid out so that both of attention's products are plain ones, with nothing to transpose."""

    keys: Float[Array, "rows heads depth length"]
    values: Float[Array, "rows heads length depth"]

    def padded_to(self, length: int) -> "KeyValues":
        kept, added = (0, 0), (0, length - self.keys.shape[3])
        return KeyValues(
            jnp.pad(self.keys, (kept, kept, kept, added)),
            jnp.pad(self.values, (kept, kept, added, kept)),
        )

    def overwritten(self, start: Int[Array, ""], new: "KeyValues") -> "KeyValues":
        return KeyValues(
            jax.lax.dynamic_update_slice_in_dim(self.keys, new.keys, start, axis=3),
            jax.lax.dynamic_update_slice_in_dim(self.values, new.values, start, axis=2),
        )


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
        return KeyValues(self._split_heads(self.key(x)).mT, self._split_heads(self.value(x)))

    def __call__(
        self,
        x: Float[Array, "rows queries width"],
        source: KeyValues,
        mask: Bool[Array, "#rows #queries keys"],
    ) -> Float[Array, "rows queries width"]:
        queries = self._split_heads(self.query(x)) * (self.width // self.heads) ** -0.5
        scores = jnp.matmul(queries, source.keys, preferred_element_type=jnp.float32)
        # Finite, so that a query with nothing to attend to gives no NaN.
        weights = jax.nn.softmax(jnp.where(mask[:, None], scores, -1e30))
        self.sow("intermediates", "weights", weights)
        mixed = self.drop(weights.astype(self.dtype)) @ source.values
        return self.output(mixed.swapaxes(1, 2).reshape(x.shape))

    def _split_heads(self, x: Float[Array, "rows n width"]) -> Float[Array, "rows heads n depth"]:
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
