"""The dense layer, with the first values that BART and BERT give it."""

import functools
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from common.nn.products import product

NORMAL = nn.initializers.normal(0.02)


def _flat_product(
    x: Float[Array, "*shape inputs"], kernel: Float[Array, "inputs outputs"], *_: Any, **__: Any
) -> Float[Array, "*shape outputs"]:
    # Between two matrices, the kernel's gradient needs no transposed copy of the activations.
    return product(x.reshape(-1, len(kernel)), kernel).reshape(*x.shape[:-1], -1)


dense = functools.partial(nn.Dense, kernel_init=NORMAL, dot_general=_flat_product)
