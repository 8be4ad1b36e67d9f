"""Settings of the JAX runtime."""

import contextlib
import logging
import re
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from common.base.cache import cache_root
from common.base.config import PRECISIONS
from common.base.errors import UserError, require, require_choice

log = logging.getLogger("storygen")


def choose_platform(platform: str) -> None:
    """Leaves the accelerators alone if the CPU is asked for, unless JAX has started already."""
    require_choice("parallel.platform", platform, ("auto", "cpu", "gpu", "tpu"))
    if platform == "cpu":
        jax.config.update("jax_platforms", "cpu")


def find_devices(platform: str) -> list[Any]:
    """Returns every host's devices, and refuses to fall back from a named platform to the CPU."""
    choose_platform(platform)
    devices = jax.devices()
    found = f"{len(devices)} x {devices[0].device_kind}"
    if jax.process_count() > 1:
        found += f" on {jax.process_count()} hosts"
    extra = {"gpu": "cuda", "tpu": "tpu"}.get(platform)
    require(
        platform in ("auto", devices[0].platform),
        f"parallel.platform is {platform}, but JAX found only {found}"
        + (f"; if this machine has one, run launch/setup.sh {extra}" if extra else ""),
    )
    log.info("Devices: %s", found)
    return devices


def use_compilation_cache() -> None:
    """Keeps compiled programs between runs, unless the user has chosen a folder already."""
    # Only the first host would fill its cache, and later the others would compile without it.
    if not (jax.config.values["jax_compilation_cache_dir"] or jax.distributed.is_initialized()):
        jax.config.update("jax_compilation_cache_dir", str(cache_root() / "compiled"))


def is_out_of_memory(error: Exception) -> bool:
    # A full disk is RESOURCE_EXHAUSTED too.
    in_words = "(?is)out of memory|resource_exhausted.*(memory|allocat|reserv)"
    return isinstance(error, MemoryError) or bool(re.search(in_words, str(error)))


@contextlib.contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    """Turns running out of memory within the block into a `UserError` that gives `advice`."""
    try:
        yield
    except (RuntimeError, ValueError, MemoryError) as error:
        if isinstance(error, UserError) or not is_out_of_memory(error):
            raise
        detail = str(error).partition("\n")[0][:200]
        if isinstance(error, MemoryError):  # NumPy's or Python's, so no device's setting helps.
            raise UserError(f"this machine ran out of host memory. ({detail})") from None
        raise UserError(f"the device ran out of memory; {advice}. ({detail})") from None


def compute_dtype(precision: str = "auto") -> Any:
    """Returns the type of activations and matrix products. Weights are always float32."""
    require_choice("train.precision", precision, PRECISIONS)
    if precision != "auto":
        return jnp.dtype(precision)
    device = jax.devices()[0]
    # NVIDIA cards before Ampere, such as Colab's T4, have no bfloat16 units.
    capability = str(getattr(device, "compute_capability", ""))
    old_card = capability.startswith(("5.", "6.", "7."))
    return jnp.dtype("float32" if device.platform == "cpu" or old_card else "bfloat16")


def inference_dtype(precision: str) -> Any:
    """Returns the type that a loaded model computes in, and says so if `auto` chose to round."""
    require_choice("precision", precision, PRECISIONS)
    dtype = compute_dtype(precision)
    if precision == "auto" and dtype != jnp.float32:
        log.info("Computing in %s; --precision float32 is slower, and agrees with a CPU", dtype)
    return dtype


def computed_with(dtype: Any) -> dict[str, str]:
    """Returns what scores record of the arithmetic behind them."""
    return {"precision": jnp.dtype(dtype).name, "device": jax.devices()[0].device_kind}
