"""The dense layer, with the first values that BART and BERT give it."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from common.nn.products import product

NORMAL = nn.initializers.normal(0.02)

Outputs = Float[Array, "*rows length features"]


class Dense(nn.Module):
    """Has the parameters and the results of Flax's own."""

    features: int
    use_bias: bool = True
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Float[Array, "*rows length inputs"]) -> Outputs:
        kernel = self.param("kernel", NORMAL, (x.shape[-1], self.features))
        # Between two matrices, the kernel's gradient needs no transposed copy of the activations.
        flat = product(x.reshape(-1, len(kernel)).astype(self.dtype), kernel.astype(self.dtype))
        outputs = flat.reshape(*x.shape[:-1], self.features)
        if not self.use_bias:
            return outputs
        return _add_bias(outputs, self.param("bias", nn.initializers.zeros, (self.features,)))


def sum_positions(x: Outputs) -> Float[Array, " features"]:
    """Sums row by row first, which XLA does in the kernel that makes `x`, and in float32."""
    of_rows = jax.lax.optimization_barrier(x.sum(-2, jnp.float32))
    return of_rows.reshape(-1, x.shape[-1]).sum(0)


@jax.custom_vjp
def _add_bias(x: Outputs, bias: Float[Array, " features"]) -> Outputs:
    return x + bias.astype(x.dtype)


_add_bias.defvjp(lambda x, bias: (_add_bias(x, bias), None), lambda _, x: (x, sum_positions(x)))
