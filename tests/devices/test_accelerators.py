"""What can be checked about accelerators without one."""

import json
import os
import re
import shlex
import subprocess

import jax
import numpy as np
import pytest

from benchmarks.precision import losses_in
from common.ahead_of_time.programs import as_on_accelerator, programs
from common.base.config import load_config
from common.base.sharding import Placement
from tests.support import BASELINES, TASKS


@pytest.fixture
def optimised():
    """For a test that runs for longer than it compiles."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.mark.slow
@pytest.mark.parametrize("name", TASKS)
def test_the_full_size_steps_lower_for_cuda_with_bfloat16_products(name):
    config = as_on_accelerator(load_config(f"configs/{name}.py:demo"))
    model, _, dataset = prepared = TASKS[name].prepare(config)
    last = {"last": prepared.collator(model)}
    found = list(programs(config, last, dataset.split("train"), Placement()))
    assert len(found) == 2
    for program in found:
        exported = jax.export.export(program.function, platforms=["cuda"])(*program.arguments)
        products = re.findall(r"dot_general.*: \((.*)\) ->", exported.mlir_module())
        large = [
            operands for operands in products if re.search("[<x](3072|30592|50304)x", operands)
        ]
        # Layers share their functions, so this is the feed-forward block's two and the logits'.
        assert len(large) >= 3 and not [operands for operands in large if "f32" in operands]


@pytest.mark.slow
def test_bfloat16_follows_float32_on_real_weights(optimised):
    full, half = losses_in("float32", 8), losses_in("bfloat16", 8)
    assert full[-2:].mean() < 0.7 * full[0]
    assert 0 < np.abs(half / full - 1).mean() < 0.02


@pytest.mark.slow
def test_etrica_fits_a_tpu_by_its_compilers_report():
    python = os.environ.get("STORYGEN_TPU_PYTHON")
    if not python:
        pytest.skip("needs the TPU compiler: set STORYGEN_TPU_PYTHON to launch/tpu_compiler.sh")
    settings = {"data.path": "@sample", "stages.bart_share": 0.0}
    TASKS["roc"].prepare(load_config("configs/roc.py", settings))  # The compiler may be offline.
    env = {**os.environ, "HF_HUB_OFFLINE": "1", "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    env.pop("XLA_FLAGS", None)
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    command = ["-m", "etrica_jax.train", "--config=configs/roc.py", "--compile-for=v5e:2x2"]
    printed = subprocess.check_output([*shlex.split(python), *command, *flags], env=env, text=True)
    train, decode = map(json.loads, printed.splitlines())
    # At least the weights and Adam's two moments: 184 million times 12 bytes.
    assert train["fits"] and 2.05 < train["gib_per_chip"] < 16
    assert train["collectives"].keys() == {"all-reduce"}
    assert decode["fits"] and decode["collectives"] == {}


def compiled_for(devices, name, variants):
    python = os.environ.get("STORYGEN_GPU_PYTHON")
    if not python:
        pytest.skip("needs the GPU compiler: set STORYGEN_GPU_PYTHON to launch/gpu_compiler.sh")
    env = {**os.environ, "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    env.pop("XLA_FLAGS", None)
    package = "etrica_jax" if name == "roc" else "shgn_jax"
    command = [python, "-m", f"{package}.train", f"--config=configs/{name}.py:{variants}"]
    command += [
        f"--compile-for={devices}",
        *(["--config.stages.bart_share=0"] if name == "roc" else []),
    ]
    train, decode = map(json.loads, subprocess.check_output(command, env=env).splitlines())
    assert train["fits"] and decode["fits"] and decode["collectives"] == {}
    return train, decode


@pytest.mark.slow
@pytest.mark.parametrize("variant", BASELINES)
def test_an_h100s_compiler_takes_each_baseline(variant):
    train, _ = compiled_for("h100:2", "shgn_roc", f"{variant},tiny")
    assert "all-reduce" in train["collectives"] and train["products"] > train["float32_products"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "devices"), [("roc", "h100:2"), ("shgn_roc", "t4:1")])
def test_a_gpus_compiler_takes_every_program(name, devices):
    train, decode = compiled_for(devices, name, "tiny")
    assert train["kernels"] > decode["kernels"] > 10 and train["compile_seconds"] > 0
    assert train["gb_outside_products"] > 0 and train["products"] > 20
    if devices == "t4:1":  # It has no bfloat16.
        assert train["float32_products"] == train["products"] and train["collectives"] == {}
    else:  # The sentence loss has two products, and each has two gradients.
        assert train["float32_products"] <= 6 and "all-reduce" in train["collectives"]
