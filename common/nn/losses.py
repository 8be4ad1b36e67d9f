"""Loss terms, kept as a sum and a count so that they add up over devices and batches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


class Term(NamedTuple):
    """A sum over tokens, stories or the like, and their number."""

    total: Float[Any, ""]
    size: Float[Any, ""]

    @classmethod
    def over(cls, values: Float[Array, "*shape"], mask: Bool[Array, "*shape"]) -> "Term":
        """Returns the sum and the number of the values where `mask` is true."""
        return cls(jnp.where(mask, values, 0).sum(dtype=jnp.float32), mask.sum(dtype=jnp.float32))

    @property
    def mean(self) -> Float[Any, ""]:
        """The mean, which is zero when there was nothing to count."""
        return self.total / (self.size + (self.size == 0))


Terms = dict[str, Term]


def combine(terms: Terms, weights: Mapping[str, Any]) -> Float[Any, ""]:
    """Returns the loss: the sum of the named terms' means, each times its weight."""
    return sum(weight * terms[name].mean for name, weight in weights.items())
