"""Simulated devices and real processes, against one device."""

import importlib
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from common.base.config import load_config
from common.bundled import resolve
from tests.support import BASELINES, journal

pytestmark = pytest.mark.slow

SPECS = {"etrica_jax": "configs/roc.py:tiny", "shgn_jax": "configs/shgn_roc.py:tiny"}
SETTINGS = {"model.dropout": 0.0, "train.steps": 8, "train.batch_size": 11}
SETTINGS |= {"train.checkpoint_every": 2}
EVERY_STEP = [f"{mode} {count}" for count in (1, 4, 8) for mode in ("jit", "fsdp", "pmap")]


def run(*argv, devices=1, hosts=1):
    """The finished process of each host, which has `devices` devices."""
    flags = f"{os.environ.get('XLA_FLAGS', '')} --xla_force_host_platform_device_count={devices}"
    env = {**os.environ, "XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu", "no_proxy": "127.0.0.1"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", f"--num-processes={hosts}"]

    def on_host(host):
        own = [x.replace("{host}", str(host)) for x in argv]
        line = [sys.executable, "-m", *own, *[*cluster, f"--process-id={host}"] * (hosts > 1)]
        return subprocess.run(line, env=env, capture_output=True, text=True, timeout=600)

    with ThreadPoolExecutor(hosts) as threads:
        return list(threads.map(on_host, range(hosts)))


def output(results):
    """What the first host printed. The others must print nothing."""
    assert [result.returncode for result in results] == [0] * len(results), results
    assert not any(result.stdout for result in results[1:])
    return results[0].stdout


def curve(workdir):
    keys = "step", "loss", "grad_norm", "val_loss"
    return np.array([[line.get(key) for key in keys] for line in journal(workdir)], float)


def train_here(package, workdir):
    config = load_config(SPECS[package], SETTINGS)
    return importlib.import_module(f"{package}.train").train(config, workdir)


def train_flags(package, workdir, mode, accumulation=1):
    settings = SETTINGS | {"parallel.mode": mode, "train.accumulation": accumulation}
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    return f"{package}.train", f"--config={SPECS[package]}", f"--workdir={workdir}", *flags


@pytest.mark.parametrize(
    ("package", "variant", "steps"),
    [(package, "", EVERY_STEP) for package in SPECS]
    + [("shgn_jax", name, ["jit 1", "fsdp 4", "pmap 4"]) for name in BASELINES],
)
def test_every_mode_on_any_number_of_devices_learns_the_same(package, variant, steps):
    spec = f"{SPECS[package]},{variant}"
    found = json.loads(output(run("tests.devices.each_mode", package, spec, *steps, devices=8)))
    assert list(found) == steps
    for name, result in found.items():
        mode, devices = name.split()
        np.testing.assert_allclose(result["curve"], found["jit 1"]["curve"], 1e-5, err_msg=name)
        assert result["share"] == (1 / int(devices) if mode == "fsdp" else 1)


@pytest.mark.parametrize(
    ("package", "mode", "accumulation", "devices", "hosts"),
    [("etrica_jax", "fsdp", 2, 4, 1), ("shgn_jax", "pmap", 2, 2, 2), ("shgn_jax", "jit", 2, 2, 2)],
)
def test_a_run_resumes_on_one_device(tmp_path, package, mode, accumulation, devices, hosts):
    flags = train_flags(package, tmp_path / "many", mode, accumulation)
    results = run("tests.devices.interrupted", "crash", "7", *flags, devices=devices, hosts=hosts)
    assert [result.returncode for result in results] == [130] * hosts, results
    for name in ("many", "one"):
        train_here(package, tmp_path / name)
    counts = [line["devices"] for line in journal(tmp_path / "many") if "loss" in line]
    assert counts == [devices * hosts] * 6 + [1] * 2
    np.testing.assert_allclose(curve(tmp_path / "many"), curve(tmp_path / "one"), rtol=1e-4)


def test_a_signal_to_one_host_makes_both_save(tmp_path):
    flags = *train_flags("etrica_jax", tmp_path, "jit"), "--config.train.steps=40"
    flags += ("--config.train.checkpoint_every=99",)
    # Host 0 would be signalled at step 0, which never comes.
    results = run("tests.devices.interrupted", "signal", "{host}", *flags, hosts=2)
    assert [result.returncode for result in results] == [130, 130], results
    assert [path.name for path in tmp_path.glob("checkpoints/bart/*")] == ["10"]


def test_two_hosts_train_to_the_end_and_one_writes(tmp_path):
    results = run(*train_flags("etrica_jax", tmp_path / "two", "fsdp"), devices=2, hosts=2)
    assert output(results) == f"{tmp_path}/two/model\n"
    assert "Devices: 4 x cpu on 2 hosts" in results[0].stderr
    assert "Devices" not in results[1].stderr and "step" not in results[1].stderr
    train_here("etrica_jax", tmp_path / "one")
    np.testing.assert_allclose(curve(tmp_path / "two"), curve(tmp_path / "one"), rtol=1e-4)
    assert (tmp_path / "two/model/model.json").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--config.seed={host}", "their settings"), ("--workdir=WORKDIR/{host}", "all must share")],
)
def test_hosts_that_differ_are_refused(tmp_path, flag, message):
    flags = *train_flags("etrica_jax", tmp_path, "jit"), flag.replace("WORKDIR", str(tmp_path))
    for result in run(*flags, hosts=2):
        assert result.returncode == 2 and message in result.stderr, result


@pytest.mark.parametrize(("devices", "hosts"), [(4, 1), (2, 2)])
def test_sharded_evaluation_loses_and_repeats_nothing(etrica_run, tmp_path, devices, hosts):
    from etrica_jax.evaluate import evaluate

    expected = evaluate(etrica_run, "train", 23, save_predictions=tmp_path / "one.txt")
    flags = "--split=train", "--limit=23", "--batch-size=2", f"--save-predictions={tmp_path}/many"
    flags += ("--tokenizer=@tiny-bart",)
    results = run(
        "etrica_jax.evaluate", f"--model={etrica_run}", *flags, devices=devices, hosts=hosts
    )
    scores, texts = json.loads(output(results)), (tmp_path / "many").read_text().splitlines()
    assert texts == (tmp_path / "one.txt").read_text().splitlines() and len(set(texts)) == 23
    sums = ["ppl", "ppl_per_word"]
    for own, keys in ((expected, [*sums, "ppl_published"]), (expected["intervals"], sums)):
        own |= {key: pytest.approx(own[key], rel=1e-5) for key in keys}
    assert scores == expected


def test_two_hosts_explain_what_one_does(shgn_run, capsys):
    from shgn_jax import generate

    flags = [f"--model={shgn_run}", f"--input={resolve('@sample/val.tsv')}", "--drop-ending"]
    generate.main([*flags, "--explain"])
    many = output(run("shgn_jax.generate", *flags, "--explain", "--batch-size=3", hosts=2))
    for ours, expected in zip(many.splitlines(), capsys.readouterr().out.splitlines(), strict=True):
        expected = json.loads(expected)
        concepts = pytest.approx(expected["concepts"], abs=2e-4)
        assert json.loads(ours) == {**expected, "concepts": concepts}
