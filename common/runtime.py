"""Settings of the JAX runtime."""

import contextlib
import logging
import re
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from common.cache import cache_root
from common.errors import UserError, require, require_choice

log = logging.getLogger("storygen")


def choose_platform(platform: str) -> None:
    """Leaves the accelerators alone if the CPU is asked for, unless JAX has started already."""
    require_choice("parallel.platform", platform, ("auto", "cpu", "gpu", "tpu"))
    if platform == "cpu":
        jax.config.update("jax_platforms", "cpu")


def find_devices(platform: str) -> list[Any]:
    """Every host's devices. JAX would fall back to the CPU; a named platform does not."""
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
    try:
        yield
    except (RuntimeError, ValueError, MemoryError) as error:
        if isinstance(error, UserError) or not is_out_of_memory(error):
            raise
        detail = str(error).partition("\n")[0][:200]
        raise UserError(f"the device ran out of memory; {advice}. ({detail})") from None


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
