"""The programs that a config would run, and their memory and cost on a target."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from common.ahead_of_time.kernels import Hlo
from common.ahead_of_time.targets import Target
from common.base.sharding import Placement, abstract
from common.data.examples import Split
from common.data.features import Collator
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generation_batches, generation_step
from common.nn.decoding import Decoding, Search
from common.nn.params import parameter_shapes
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from common.training.trainer import training_batches

log = logging.getLogger("storygen")

# Shapes come from this many stories, so that the answer does not wait for a whole corpus.
_STORIES = 1024
_SURVEYED_STEPS = range(200)
_COLLECTIVE = re.compile(
    r" (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("
)


class Program(NamedTuple):
    """A jitted function, and the abstract arguments to compile it for."""

    name: str
    function: Any
    arguments: tuple[Any, ...]
    is_loop: bool = False
    """A loop is reported for one iteration, which in decoding is a token."""


def as_on_accelerator(config: ConfigDict, has_bfloat16: bool = True) -> ConfigDict:
    """Returns the config with few stories, and with the precision that `auto` would be there."""
    config = ConfigDict(config.to_dict())
    config.data.train_limit = min(config.data.train_limit or _STORIES, _STORIES)
    config.data.eval_limit = 1
    if config.train.precision == "auto":
        config.train.precision = "bfloat16" if has_bfloat16 else "float32"
    return config


def programs(
    config: ConfigDict, stages: Mapping[str, Collator], split: Split, placement: Placement
) -> Iterator[Program]:
    """Yields each stage's training step at its widest shape, then the last one's decoding."""
    settings = TrainSettings(config.seed, **config.train)
    for name, collator in stages.items():
        step = TrainStep(collator, settings, settings.warmup_steps + 1, placement)
        batch = training_batches(split, step, _SURVEYED_STEPS).widest()
        whole = np.int32(0), collator.table if step.has_table else None
        arguments = abstract(batch, placement.rows), *abstract(whole, placement.replicated)
        yield Program(f"train {name}", step.program, (step.abstract_state, *arguments))

    collator, decoding = collator.without_labels(), Decoding(**config.decoding)
    batches = generation_batches(collator, split, decoding, DEFAULT_BATCH_SIZE, placement.devices)
    batch = batches.widest()
    shared = parameter_shapes(collator.model), Search.of(decoding), np.uint32(0)
    rows = batch["inputs"], np.zeros(len(batch["target"].labels), np.int32), None
    yield Program(
        "decode",
        generation_step(collator.model, collator.special, placement.mesh),
        (*abstract(shared, placement.replicated), *abstract(rows, placement.rows)),
        is_loop=True,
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
    """Returns the CPU time so far, with that of child processes such as NVIDIA's assembler."""
    return sum(os.times()[:4])
