"""Loss terms, kept as a sum and a weight so that they add up over devices and batches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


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
