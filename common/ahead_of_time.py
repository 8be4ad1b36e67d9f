"""Compiles a config's programs for a TPU that is not there, and reports what they would cost."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import topologies
from ml_collections import ConfigDict

from common.data.batches import Batches
from common.data.examples import Split
from common.data.loader import shuffled_batches
from common.errors import UserError, require
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generation_batches, generation_step
from common.nn.decoding import Decoding, Search
from common.nn.params import parameter_shapes
from common.sharding import Placement, abstract
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from common.training.task import Stage

log = logging.getLogger("storygen")

# Shapes come from this many stories, so that the answer does not wait for a whole corpus.
_STORIES = 1024
_SURVEYED_STEPS = range(200)
_COLLECTIVE = re.compile(
    r" (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("
)


class Program(NamedTuple):
    name: str
    function: Any
    arguments: tuple[Any, ...]


def tpu_placement(config: ConfigDict, topology: str) -> Placement:
    """Devices such as those of `v5e:2x2`, to compile for. Everything else runs on the CPU."""
    mode = config.parallel.mode
    require(
        mode != "pmap", "--compile-for takes parallel.mode jit or fsdp; pmap needs real devices"
    )
    require(re.fullmatch(r"v\w+:\d+(x\d+)+", topology), f"{topology!r} is no topology like v5e:2x2")
    os.environ["TPU_SKIP_MDS_QUERY"] = "1"  # Or the compiler asks for a cloud's metadata service.
    os.environ.setdefault("TPU_WORKER_HOSTNAMES", "localhost")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)  # It cannot load such programs.
    one_chip = {"chips_per_host_bounds": (1, 1, 1)} if topology.endswith(":1x1") else {}
    try:
        return Placement(mode, topologies.get_topology_desc(topology, "tpu", **one_chip).devices)
    except RuntimeError as error:
        raise UserError(
            f"cannot compile for {topology}: {error} (launch/tpu_compiler.sh installs the compiler)"
        ) from None


def as_on_tpu(config: ConfigDict) -> ConfigDict:
    config = ConfigDict(config.to_dict())
    config.data.train_limit = min(config.data.train_limit or _STORIES, _STORIES)
    config.data.eval_limit = 1
    if config.train.precision == "auto":
        config.train.precision = "bfloat16"
    return config


def programs(
    config: ConfigDict, stages: Sequence[Stage], split: Split, placement: Placement
) -> Iterator[Program]:
    """Each stage's training step at its widest shape, then the last one's decoding."""
    settings = TrainSettings(config.seed, **config.train)
    order = shuffled_batches(len(split), settings.batch_size, settings.seed, _SURVEYED_STEPS)
    for stage in (stage for stage in stages if stage.share):
        step = TrainStep(stage.task, settings, settings.warmup_steps + 1, placement)
        batch = Batches(split, stage.task, order, settings.grid(placement.devices)).widest()
        number = abstract(np.int32(0), placement.replicated)
        arguments = step.abstract_state, abstract(batch, placement.rows), number
        yield Program(f"train {stage.name}", step.program, arguments)

    task, decoding = stages[-1].task, Decoding(**config.decoding)
    batches = generation_batches(task, split, decoding, DEFAULT_BATCH_SIZE, placement.devices)
    batch = batches.widest()
    whole = parameter_shapes(task.model), Search.of(decoding), np.uint32(0)
    rows = batch["inputs"], np.zeros(len(batch["target"].labels), np.int32), None
    yield Program(
        "decode",
        generation_step(task.model, task.special, placement.mesh),
        (*abstract(whole, placement.replicated), *abstract(rows, placement.rows)),
    )


def estimate(program: Program) -> dict[str, Any]:
    """The compiler's figures, for one chip."""
    log.info("Compiling: %s", program.name)
    try:
        compiled = program.function.lower(*program.arguments).compile()
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return {"program": program.name, "fits": False, "reason": str(error).partition("\n")[0]}
    memory = compiled.memory_analysis()
    used = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    used += memory.temp_size_in_bytes + memory.generated_code_size_in_bytes
    return {
        "program": program.name,
        "fits": True,
        "gib_per_chip": round(used / 2**30, 2),
        "gflop_per_chip": round(compiled.cost_analysis()["flops"] / 1e9, 1),
        "collectives": dict(Counter(_COLLECTIVE.findall(compiled.as_text()))),
    }
