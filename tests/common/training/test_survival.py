"""Real processes, real signals and real limits."""

import functools
import os
import resource
import signal
import subprocess
import sys
import time

import jax.numpy as jnp
import pytest

from common.base.cache import cached_folder
from common.base.config import load_config
from common.base.errors import UserError
from common.training.run_folder import RunFolder
from common.training.step import TrainStep
from etrica_jax.train import train
from tests.support import journal

SETTINGS = {"train.steps": 120, "train.checkpoint_every": 20, "data.eval_limit": 4}


def launch(module, *flags, largest_file=None):
    env = {**os.environ, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    limit = None
    if largest_file:
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (largest_file,) * 2)
        # Python keeps bytecode that the limit cuts short, and every later import of it fails.
        env["PYTHONDONTWRITEBYTECODE"] = "1"
    command = [sys.executable, "-m", module, "--config=configs/roc.py:tiny", *flags]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env, preexec_fn=limit)


def start(workdir, **options):
    flags = [f"--config.{key}={value}" for key, value in SETTINGS.items()]
    return launch("etrica_jax.train", f"--workdir={workdir}", *flags, **options)


def curve(workdir):
    keys = "stage", "step", "loss", "grad_norm", "val_loss"
    return [[line.get(key) for key in keys] for line in journal(workdir)]


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_ends_as_an_undisturbed_one(tmp_path):
    run = tmp_path / "run"

    def logged(step):
        file = run / "metrics.jsonl"
        return file.exists() and f'"step": {step},' in file.read_text()

    def stop_when(is_time, number, status):
        process = start(run)
        while not is_time():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.001)
        process.send_signal(number)
        log = process.communicate()[1]
        assert process.returncode == status and "Traceback" not in log, log

    def is_saved():
        last = journal(run)[-1]
        return (run / "checkpoints" / last["stage"] / str(last["step"])).exists()

    assert start(tmp_path / "undisturbed").communicate() and journal(tmp_path / "undisturbed")
    stop_when(lambda: logged(3), signal.SIGTERM, 143)
    assert is_saved()
    stop_when(lambda: any(run.glob("checkpoints/bart/40.*tmp*/*")), signal.SIGKILL, -9)
    stop_when(lambda: logged(63), signal.SIGINT, 130)
    assert is_saved()
    stop_when(lambda: logged(105), signal.SIGKILL, -9)

    # Room for the log, but for no checkpoint.
    process = start(run, largest_file=100_000)
    log = process.communicate()[1]
    assert process.returncode == 2 and "the disk is full" in log.splitlines()[-1], log
    assert "Traceback" not in log, log

    newest = max(run.glob("checkpoints/etrica/*[0-9]"), key=lambda path: int(path.name))
    for file in newest.glob("params/**/d/*"):
        file.write_bytes(file.read_bytes()[:50])
    process = start(run)
    assert "is damaged" in process.communicate()[1] and process.returncode == 0
    assert curve(run) == curve(tmp_path / "undisturbed")
    weights = [
        (x / "model/model.safetensors").read_bytes() for x in (run, tmp_path / "undisturbed")
    ]
    assert weights[0] == weights[1]


def test_a_second_run_in_a_live_folder_is_refused(tmp_path):
    config = load_config("configs/roc.py:tiny")
    with (
        RunFolder(tmp_path).claimed(config, {}, config),
        pytest.raises(UserError, match="is in use"),
    ):
        train(config, tmp_path)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_checkpoint(
    tmp_path, monkeypatch
):
    step = TrainStep.__call__

    def poisoned(self, state, batch, number):
        if number == 3:
            state["params"]["decoder"]["positions"] *= jnp.nan
        return step(self, state, batch, number)

    monkeypatch.setattr(TrainStep, "__call__", poisoned)
    with pytest.raises(UserError, match="not finite at step 3"):
        train(load_config("configs/roc.py:tiny", {"train.checkpoint_every": 1}), tmp_path)
    assert sorted(path.name for path in tmp_path.glob("checkpoints/bart/*")) == ["1", "2"]


def test_a_killed_build_leaves_nothing_that_passes_for_finished(tmp_path, monkeypatch):
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path))
    script = "import os; from common.base.cache import cached_folder; "
    script += "cached_folder('x', 1, lambda f: ((f / 'half').touch(), os.kill(os.getpid(), 9)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert list(tmp_path.rglob("half"))
    folder = cached_folder("x", 1, lambda folder: (folder / "whole").touch())
    assert (folder / "whole").exists() and not list(tmp_path.rglob("half"))


def test_a_full_disk_while_preparing_is_one_line_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path))
    process = launch("etrica_jax.prepare", largest_file=10_000)
    log = process.communicate()[1]
    assert process.returncode == 2 and "Traceback" not in log, log
    assert log.splitlines()[-1].startswith(f"error: {tmp_path}: the disk is full")
    assert not list(tmp_path.glob("etrica/*/[!.]*"))
