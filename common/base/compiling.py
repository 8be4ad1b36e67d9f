"""How XLA is to compile the programs that run a model."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax

P = ParamSpec("P")
T = TypeVar("T")


def compiler_options(platform: str) -> dict[str, Any] | None:
    """Returns XLA's options, which leave a GPU's products to cuBLAS and its choice of kernel.

    By default XLA builds and times many kernels for each product, which takes longer than most
    runs can win back. Merging the products of queries, keys and values copies their weights.
    """
    if platform != "gpu":
        return None
    return {
        "xla_gpu_enable_triton_gemm": False,
        "xla_gpu_autotune_level": 0,
        "xla_gpu_dot_merger_threshold_mb": 0,
    }


def program(*static_argnums: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Returns `jax.jit` with `compiler_options`, for a function that no other program calls."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.cache
        def jitted() -> Any:  # At the first call, since asking for the platform starts JAX.
            options = compiler_options(jax.default_backend())
            return jax.jit(function, static_argnums=static_argnums, compiler_options=options)

        return functools.wraps(function)(lambda *args, **named: jitted()(*args, **named))

    return decorate
