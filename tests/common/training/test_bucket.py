"""A run whose folder is in a bucket, where nothing can be renamed and Orbax saves in place."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from common.base.config import load_config
from common.base.errors import UserError
from etrica_jax import load
from etrica_jax.train import train
from tests.fake_bucket import NAME, Bucket
from tests.support import journal

WORKDIR = f"gs://{NAME}/run"


@pytest.fixture
def bucket():
    with Bucket() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def run(bucket, module, *flags, killed_at="nowhere"):
    """The process is killed as it writes the object whose name ends in `killed_at`."""
    env = {**os.environ, **bucket.environment, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-m", module, *flags], env=env, text=True, **pipes
    ) as own:
        bucket.admit = lambda name: own.kill() if name.endswith(killed_at) else True
        try:
            printed, log = own.communicate(timeout=600)
        finally:
            own.kill()
    assert own.returncode == (0 if killed_at == "nowhere" else -9), log
    return printed, log


@pytest.mark.slow
def test_a_run_that_is_killed_while_saving_ends_as_an_undisturbed_one(bucket, tmp_path):
    settings = {"train.checkpoint_every": 4, "stages.bart_share": 0.0, "train.steps": 16}
    command = "etrica_jax.train", "--config=configs/roc.py:tiny", f"--workdir={WORKDIR}"
    command += tuple(f"--config.{key}={value}" for key, value in settings.items())
    undisturbed = train(load_config("configs/roc.py:tiny", settings), tmp_path)

    def stored(start):
        return [name for name in bucket.objects if name.startswith(f"run/{start}")]

    run(bucket, *command, killed_at="etrica/4/commit_success.txt")  # The very first save.
    assert stored("checkpoints/etrica/4/params/")
    run(bucket, *command, killed_at="etrica/12/params/manifest.ocdbt")
    assert stored("checkpoints/etrica/12/")

    for name in stored("checkpoints/etrica/8/params/"):  # And the last whole one is damaged.
        bucket.objects[name] = bucket.objects[name][:20]
    _, log = run(bucket, *command, killed_at="model/model.json")
    assert (
        "etrica/8 is damaged" in log and "step 4" in log and stored("checkpoints/damaged/etrica-8")
    )

    assert run(bucket, *command)[0] == f"{WORKDIR}/model\n"
    weights = (tmp_path / "model/model.safetensors").read_bytes()
    assert bucket.objects["run/model/model.safetensors"] == weights
    lines = map(json.loads, bucket.objects["run/metrics.jsonl"].splitlines())
    for ours, expected in zip(lines, journal(tmp_path), strict=True):
        assert all(ours.get(key) == expected.get(key) for key in ("step", "loss", "val_loss"))
    assert stored("tensorboard/")

    flags = "--context=Tom lost his dog.", "--events=ran"
    assert run(bucket, "etrica_jax.generate", f"--model={WORKDIR}", *flags)[0] == (
        load(undisturbed).generate("Tom lost his dog.", "ran") + "\n"
    )


@pytest.mark.slow
def test_a_checkpoint_that_is_still_being_written_is_not_used(bucket, etrica_run):
    unwritten = "model.json", "model.safetensors", "etrica/20/commit_success.txt"
    for file in etrica_run.rglob("*"):
        if file.is_file() and not str(file).endswith(unwritten):
            bucket.put(f"run/{file.relative_to(etrica_run)}", file.read_bytes(), {})
    before, flags = dict(bucket.objects), ("--context=Tom lost his dog.", "--events=ran")
    printed, log = run(bucket, "etrica_jax.generate", f"--model={WORKDIR}", *flags)
    assert printed == load(etrica_run, step=10).generate("Tom lost his dog.", "ran") + "\n"
    assert "step 10, in the stage bart" in log and bucket.objects == before


def test_what_another_host_writes_to_a_bucket_is_seen_at_once(bucket):
    bucket.put("run/first", b"1", {})
    script = f"""
from common.base.paths import plain_path
while input():
    print(*sorted(file.name for file in plain_path({WORKDIR!r}).iterdir()), flush=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {**os.environ, **bucket.environment}
    with subprocess.Popen([sys.executable, "-c", script], env=env, text=True, **pipes) as host:
        print("list", file=host.stdin, flush=True)
        assert host.stdout.readline() == "first\n"
        with bucket.lock:
            bucket.put("run/second", b"2", {})
        assert host.communicate("list\n\n", timeout=60)[0] == "first second\n"


def test_a_pattern_in_a_buckets_path_is_refused_first():
    with pytest.raises(UserError, match="a path in a bucket cannot hold"):
        train(load_config("configs/roc.py:tiny"), f"gs://{NAME}/Paper [v2]/run")


@pytest.mark.slow
def test_checkpoints_are_dropped_from_a_bucket(bucket):
    for file in (Path(__file__).parents[2] / "release/v1/etrica-model").iterdir():
        bucket.put(f"run/model/{file.name}", file.read_bytes(), {})
    kept = set(bucket.objects)
    bucket.put("run/checkpoints/etrica/4/params/data", b"1", {})
    script = f"""
from common.training.run_folder import RunFolder
RunFolder({WORKDIR!r}).settle_checkpoints(False, "etrica")
"""
    env = {**os.environ, **bucket.environment}
    subprocess.run([sys.executable, "-c", script], env=env, check=True, timeout=120)
    assert set(bucket.objects) == kept
