"""A real GPU or TPU gives what the CPU gives."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from benchmarks.precision import training_losses
from common.base.config import load_config
from common.inference.generation import generate_tokens
from common.nn.decoding import Decoding
from etrica_jax.models.architectures import ARCHITECTURES
from tests.support import BASELINES, TASKS, journal, random_params

pytestmark = pytest.mark.accelerator

PAPERS = [("roc", "tiny"), ("shgn_roc", "tiny")]
OTHERS = [
    *(("roc", f"tiny,{variant}") for variant in ARCHITECTURES if variant != "etrica"),
    *(("shgn_roc", f"tiny,{variant}") for variant in ("hybrid", *BASELINES)),
]


@pytest.mark.parametrize(
    ("name", "variants", "mode"),
    [(*model, mode) for model in PAPERS for mode in ("jit", "fsdp", "pmap")]
    + [(*model, "jit") for model in OTHERS],
)
def test_an_accelerator_learns_what_the_cpu_does(name, variants, mode):
    def losses(precision, mode, devices=None):
        settings = {"model.dropout": 0.0, "train.precision": precision, "parallel.mode": mode}
        config = load_config(f"configs/{name}.py:{variants}", settings)
        return training_losses(config, TASKS[name], 10, devices)

    expected = losses("float32", "jit", jax.devices("cpu")[:1])
    np.testing.assert_allclose(losses("float32", mode), expected, rtol=1e-3)
    np.testing.assert_allclose(losses("auto", mode), expected, rtol=0.02)


@pytest.mark.parametrize(("name", "variants"), PAPERS + OTHERS)
def test_an_accelerator_writes_what_the_cpu_does(name, variants, monkeypatch):
    config = load_config(f"configs/{name}.py:{variants}", {"train.precision": "float32"})
    model, _, dataset = prepared = TASKS[name].prepare(config)
    examples = [dataset.split("train")[index] for index in range(70)]

    def write():
        params, decoding = random_params(model), Decoding(**config.decoding)
        return generate_tokens(prepared.collator(model), params, examples, decoding, 0, 64)

    found, cpu = write(), jax.devices("cpu")[:1]
    monkeypatch.setattr(jax, "devices", lambda: cpu)
    assert (found == write()).all(axis=1).mean() > 0.95  # Rounding may turn a near tie.


@pytest.mark.parametrize(("package", "name"), [("etrica_jax", "roc"), ("shgn_jax", "shgn_roc")])
def test_a_run_from_an_accelerator_scores_the_same_on_the_cpu(package, name, tmp_path):
    if jax.default_backend() == "tpu":
        pytest.skip("a TPU serves one process at a time, and this test starts others")

    def run(command, *flags, **environment):
        line = [sys.executable, "-m", f"{package}.{command}", *flags]
        return subprocess.check_output(line, env=os.environ | environment)

    run("train", f"--config=configs/{name}.py:tiny", f"--workdir={tmp_path}")
    losses = [line["loss"] for line in journal(tmp_path) if "loss" in line]
    assert losses[-1] < losses[0]
    found = json.loads(run("evaluate", f"--model={tmp_path}"))
    expected = json.loads(run("evaluate", f"--model={tmp_path}", JAX_PLATFORMS="cpu"))
    assert (found["device"], expected["device"]) == (jax.devices()[0].device_kind, "cpu")
    assert found["ppl"] == pytest.approx(expected["ppl"], rel=0.02)
