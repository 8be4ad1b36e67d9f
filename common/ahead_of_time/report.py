"""Compiles a program and says what it would cost."""

import logging
import os
import re
from collections import Counter
from typing import Any

import jax

from common.ahead_of_time.kernels import Hlo
from common.ahead_of_time.programs import Program
from common.ahead_of_time.targets import Target

log = logging.getLogger("storygen")

_COLLECTIVE = re.compile(
    r" (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("
)


def estimate(program: Program, target: Target) -> dict[str, Any]:
    """Returns the compiler's figures for one chip."""
    log.info("Compiling: %s", program.name)
    start = _processor_seconds()
    try:
        compiled = program.function.lower(*program.arguments).compile()
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return {"program": program.name, "fits": False, "reason": str(error).partition("\n")[0]}
    seconds, text = _processor_seconds() - start, compiled.as_text()
    memory = compiled.memory_analysis()
    used = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    used += memory.temp_size_in_bytes + memory.generated_code_size_in_bytes
    kernels = Hlo(text).kernels_of_a_round() if program.is_loop else Hlo(text).kernels()
    # For a card that is not there, XLA has no count of its own.
    flops = sum(x.flops for x in kernels) if target.card else compiled.cost_analysis()["flops"]
    return {
        "program": program.name,
        "fits": target.holds(used),
        "gib_per_chip": round(used / 2**30, 2),
        "gflop_per_chip": round(flops / 1e9, 1),
        "collectives": dict(Counter(_COLLECTIVE.findall(text))),
        "kernels": len(kernels),
        "products": sum(x.product is not None for x in kernels),
        "float32_products": sum(x.product == "f32" for x in kernels),
        "gb_outside_products": round(sum(x.bytes for x in kernels if not x.product) / 1e9, 3),
        "compile_seconds": round(seconds, 1),
    }


def _processor_seconds() -> float:
    """With those of child processes, as NVIDIA's assembler is one."""
    return sum(os.times()[:4])
