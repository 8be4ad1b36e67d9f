"""Loss terms, kept as a sum and a weight so that they add up over devices and batches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Term(NamedTuple):
    total: Float[Any, ""]
    weight: Float[Any, ""]

    @classmethod
    def over(cls, values: Float[Array, "*shape"], mask: Bool[Array, "*shape"]) -> "Term":
        return cls(jnp.where(mask, values, 0).sum(dtype=jnp.float32), mask.sum(dtype=jnp.float32))

    @property
    def mean(self) -> Float[Any, ""]:
        """Zero when there was nothing to count."""
        return self.total / (self.weight + (self.weight == 0))


Terms = dict[str, Term]


def combine(terms: Terms, coefficients: Mapping[str, float]) -> Float[Any, ""]:
    return sum(coefficient * terms[name].mean for name, coefficient in coefficients.items())


def cross_entropy(
    logits: Float[Array, "*shape classes"], labels: Int[Array, "*shape"]
) -> Float[Array, "*shape"]:
    # A comparison fuses with the softmax's gradient; a gather would need a scatter of this size.
    chosen = jnp.where(labels[..., None] == jnp.arange(logits.shape[-1]), logits, 0).sum(-1)
    return jax.nn.logsumexp(logits, axis=-1) - chosen
