"""Wrong orders, for HINT's sentences and for the control with shuffled events."""

import numpy as np
from jaxtyping import Int


def another_order(count: int, rng: np.random.Generator) -> Int[np.ndarray, " count"]:
    """Any order but the true one, if there is another."""
    order = np.arange(count)
    while count > 1 and (np.diff(order) > 0).all():
        order = rng.permutation(count)
    return order
