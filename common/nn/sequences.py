"""Packed sequences. A row holds several stories, numbered from 1; segment 0 is padding."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Tokens(NamedTuple):
    ids: Int[Any, "rows length"]
    positions: Int[Any, "rows length"]
    segments: Int[Any, "rows length"]

    @classmethod
    def placeholder(cls) -> "Tokens":
        """Returns one token, which is enough to create a model's parameters."""
        zero = jnp.zeros((1, 1), jnp.int32)
        return cls(zero, zero, zero + 1)


class Target(NamedTuple):
    """What the decoder reads, and the token that it should predict at each place."""

    tokens: Tokens
    labels: Int[Any, "rows length"]
    scored: Bool[Any, "rows length"]
    """It is false on padding and on the prefix, which is given and not predicted."""
    words: Bool[Any, "rows length"]
    """It is also false on separators, which are not text."""

    @classmethod
    def placeholder(cls) -> "Target":
        tokens = Tokens.placeholder()
        return cls(tokens, tokens.ids, tokens.segments > 0, tokens.segments > 0)

    @property
    def stories(self) -> Float[Any, ""]:
        return self.tokens.segments.max(-1).sum(dtype=jnp.float32)


class Encoded(NamedTuple):
    """What a decoder attends to."""

    states: Float[Array, "rows length width"]
    segments: Int[Array, "rows length"]


def concatenate(*parts: Encoded) -> Encoded:
    return Encoded(*(jnp.concatenate(field, axis=1) for field in zip(*parts, strict=True)))


def same_story(
    queries: Int[Array, "rows queries"], keys: Int[Array, "rows keys"]
) -> Bool[Array, "rows queries keys"]:
    """Returns the attention mask between two sets of segments."""
    return queries[:, :, None] == keys[:, None, :]
