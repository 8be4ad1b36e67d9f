"""Multi-head attention, with keys and values that can be computed once and kept."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.layers import Dense, Dropout, kept

Heads = Float[Array, "rows heads queries depth"]
Scores = Float[Array, "rows heads queries keys"]
Mask = Bool[Array, "#rows #queries keys"]


class KeyValues(NamedTuple):
    """Keys and values, laid out so that attention's two products have nothing to transpose."""

    keys: Float[Array, "rows heads depth length"]
    values: Float[Array, "rows heads length depth"]

    def padded_to(self, length: int) -> "KeyValues":
        kept, added = (0, 0), (0, length - self.keys.shape[3])
        return KeyValues(
            jnp.pad(self.keys, (kept, kept, kept, added)),
            jnp.pad(self.values, (kept, kept, added, kept)),
        )

    def followed_by(self, later: "KeyValues") -> "KeyValues":
        return KeyValues(
            jnp.concatenate([self.keys, later.keys], axis=3),
            jnp.concatenate([self.values, later.values], axis=2),
        )

    def overwritten(self, start: Int[Array, ""], new: "KeyValues") -> "KeyValues":
        """Returns these with `new` in place of the entries from `start` on."""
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
    head_width: int | None = None
    """Unset, the heads share `width`."""

    def setup(self) -> None:
        inner = self.heads * self.head_width if self.head_width else self.width
        self.query = Dense(inner, self.use_bias, self.dtype)
        # A key bias adds the same number to all of a query's scores, which softmax ignores.
        self.key = Dense(inner, False, self.dtype)
        self.value = Dense(inner, self.use_bias, self.dtype)
        self.output = Dense(self.width, self.use_bias, self.dtype)
        self.drop = Dropout(self.dropout)

    def project(self, x: Float[Array, "rows keys width"]) -> KeyValues:
        return KeyValues(self._split_heads(self.key(x)).mT, self._split_heads(self.value(x)))

    def __call__(
        self,
        x: Float[Array, "rows queries width"],
        source: KeyValues,
        mask: Mask,
    ) -> Float[Array, "rows queries width"]:
        queries = self._split_heads(self.query(x))
        queries *= queries.shape[-1] ** -0.5
        if self.is_mutable_collection("intermediates"):
            scores = _masked(mask, queries @ source.keys)
            self.sow("intermediates", "weights", jax.nn.softmax(scores))
        mixed = _attend(self.dropout, queries, source, mask, self.drop.draw())
        return self.output(mixed.swapaxes(1, 2).reshape(*x.shape[:2], -1))

    def _split_heads(self, x: Float[Array, "rows n width"]) -> Float[Array, "rows heads n depth"]:
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)


def _masked(mask: Mask, scores: Scores) -> Scores:
    """Returns finite masked scores, so that a query with nothing to attend to gives no NaN."""
    return jnp.where(mask[:, None], scores.astype(jnp.float32), -1e30)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _attend(
    rate: float, queries: Heads, source: KeyValues, mask: Mask, key: PRNGKeyArray | None
) -> Heads:
    """The scores are attention's largest array, so both passes are written to spare them.

    As in FlashAttention (Dao et al. 2022), the softmax's sum divides the result and not the
    weights, and the backward pass computes the weights again.
    """
    return _forward(rate, queries, source, mask, key)[0]


@functools.partial(jax.jit, static_argnums=0)
def _forward(
    rate: float, queries: Heads, source: KeyValues, mask: Mask, key: PRNGKeyArray | None
) -> tuple[Heads, Any]:
    scores = queries @ source.keys
    highest = _masked(mask, scores).max(-1, keepdims=True)
    powers = jnp.exp(_masked(mask, scores) - highest)
    total, weights = powers.sum(-1, keepdims=True), kept(rate, key, powers.astype(queries.dtype))
    scale = (1 if key is None else 1 / (1 - rate)) / total
    mixed = ((weights @ source.values) * scale).astype(queries.dtype)
    return mixed, (queries, source, mask, key, scores, highest, total, scale, weights, mixed)


@functools.partial(jax.jit, static_argnums=0)
def _backward(rate: float, saved: Any, errors: Heads) -> tuple[Heads, KeyValues, None, None]:
    queries, source, mask, key, scores, highest, total, scale, weights, mixed = saved
    # Or XLA would keep the forward pass's float32 values instead of computing them again.
    key, scores, highest = jax.lax.optimization_barrier((key, scores, highest))
    mean = (errors.astype(jnp.float32) * mixed).sum(-1, keepdims=True) / total
    errors = (errors * scale).astype(queries.dtype)
    powers = jnp.where(mask[:, None], jnp.exp(scores - highest), 0)
    of_scores = (powers * (kept(rate, key, errors @ source.values.mT) - mean)).astype(queries.dtype)
    # The barrier keeps this in the values' layout. From the keys' own, a GPU's compiler fuses the
    # transpose into the next product, and then finds no tiles for most lengths.
    of_keys = jax.lax.optimization_barrier(of_scores.mT @ queries).mT
    return of_scores @ source.keys.mT, KeyValues(of_keys, weights.mT @ errors), None, None


_attend.defvjp(_forward, _backward)
