"""Settings of the JAX runtime."""

from typing import Any

import jax
import jax.numpy as jnp

from common.cache import cache_root
from common.errors import require_choice


def use_compilation_cache() -> None:
    """Keeps compiled programs between runs, unless the user has chosen a folder already."""
    if not jax.config.jax_compilation_cache_dir:
        jax.config.update("jax_compilation_cache_dir", str(cache_root() / "compiled"))


def compute_dtype(precision: str = "auto") -> Any:
    """The type of activations and matrix products. Weights are always float32."""
    require_choice("train.precision", precision, ("auto", "float32", "bfloat16"))
    if precision != "auto":
        return jnp.dtype(precision)
    device = jax.devices()[0]
    # NVIDIA cards before Ampere, such as Colab's T4, have no bfloat16 units.
    capability = str(getattr(device, "compute_capability", ""))
    old_card = capability.startswith(("5.", "6.", "7."))
    return jnp.dtype("float32" if device.platform == "cpu" or old_card else "bfloat16")
