import argparse
import logging
import os
import subprocess
from pathlib import Path

import jax
import pytest

from common.base.cli import add_host_flags
from common.base.config import load_config
from common.base.errors import UserError
from common.base.hosts import join_hosts
from common.data.batches import Batches
from common.data.packing import Grid
from etrica_jax import train
from etrica_jax.task import TASK
from tests.support import assert_trees_close


def test_a_platform_that_is_not_there_is_refused(tmp_path):
    absent = "gpu" if jax.default_backend() == "tpu" else "tpu"
    config = load_config("configs/roc.py:tiny", {"parallel.platform": absent})
    with pytest.raises(UserError, match=f"parallel.platform is {absent}, but JAX found only 1 x"):
        train.train(config, tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--coordinator=127.0.0.1:1", "go together"),
        ("--process-id=0", "go together"),
        ("--coordinator=127.0.0.1 --num-processes=2 --process-id=0", "HOST:PORT"),
        ("--coordinator=127.0.0.1:1 --num-processes=2 --process-id=2", "from 0 to N - 1"),
    ],
)
def test_wrong_host_flags_are_named(flags, message):
    parser = argparse.ArgumentParser()
    add_host_flags(parser)
    with pytest.raises(UserError, match=message):
        join_hosts(parser.parse_args(flags.split()))


def test_a_host_builds_only_its_own_rows(monkeypatch):
    model, _, dataset = prepared = TASK.prepare(load_config("configs/roc.py:tiny"))
    batches = Batches.one_pass(dataset.split("val"), prepared.collator(model), Grid(4, 4))
    whole = batches[0].batch
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    for host, rows in enumerate([slice(0, 2), slice(2, 4)]):
        monkeypatch.setattr(jax, "process_index", lambda host=host: host)
        expected = jax.tree.map(lambda x, rows=rows: x[rows], whole)
        assert_trees_close(batches[0].batch, expected, 0, 0)


def test_the_step_compiles_once_and_nothing_else_does_between_steps(tmp_path, monkeypatch, caplog):
    from common.training.metrics import MetricLogger

    record_step, compiled = MetricLogger.record_step, []

    def record(self, *arguments):
        record_step(self, *arguments)
        compiled.append(sum("Compiling" in record.getMessage() for record in caplog.records))
        caplog.clear()

    monkeypatch.setattr(MetricLogger, "record_step", record)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        train.train(load_config("configs/roc.py:tiny,bart", {"train.steps": 6}), tmp_path)
    assert compiled[0] > 0 and compiled[1:] == [0] * 5


def test_the_pod_script_passes_arguments_on_as_text(tmp_path, write):
    """A stand-in for gcloud runs the remote command here, with stand-ins for all that it calls."""
    stand_ins = {
        "bin/gcloud": 'for x; do case $x in --command=*) cd "$HOST"; bash -c "${x#*=}"; esac; done',
        "bin/git": "",
        "bin/tar": "",
        "storygen-jax/launch/setup.sh": "",
        "storygen-jax/.venv/bin/python": 'printf "%s\\n" "$@"',
    }
    for name, body in stand_ins.items():
        write(name, f"#!/usr/bin/env bash\n{body}\n").chmod(0o755)
    env = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "HOST": str(tmp_path)}
    script, awkward = Path(__file__).parents[2] / "launch/tpu_pod.sh", "--workdir=a b;$(echo c)'"
    printed = subprocess.check_output([script, "pod", "etrica_jax", awkward], env=env, text=True)
    assert printed.splitlines() == [
        *("-m", "etrica_jax.train", awkward, "--config.parallel.platform=tpu", "--distributed")
    ]
