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
        """One token, which is enough to create a model's parameters."""
        zero = jnp.zeros((1, 1), jnp.int32)
        return cls(zero, zero, zero + 1)


class Encoded(NamedTuple):
    """What a decoder attends to."""

    states: Float[Array, "rows length width"]
    segments: Int[Array, "rows length"]


def concatenate(*parts: Encoded) -> Encoded:
    return Encoded(*(jnp.concatenate(field, axis=1) for field in zip(*parts, strict=True)))


def same_story(
    queries: Int[Array, "rows queries"], keys: Int[Array, "rows keys"]
) -> Bool[Array, "rows queries keys"]:
    """The attention mask between two sets of segments."""
    return queries[:, :, None] == keys[:, None, :]
