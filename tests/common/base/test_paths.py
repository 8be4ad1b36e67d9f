"""Folders whose names Orbax or TFDS would take for patterns."""

import json
import shutil
from pathlib import Path

import pytest

from common.base.config import flatten, load_config
from common.base.errors import UserError
from etrica_jax.train import train
from tests.release import outputs

STORED = Path(__file__).parents[2] / "release/v1"
WEIGHTS = "model/model.safetensors"


def test_a_run_and_its_cache_work_under_any_name(etrica_run, tmp_path, monkeypatch):
    odd = tmp_path / "Paper [v2] why? *{a} 5% #1 é"
    monkeypatch.setenv("STORYGEN_CACHE", str(odd / "cache"))

    def interrupt(line):
        if line["step"] == 13:
            raise KeyboardInterrupt

    config, resumed = load_config("configs/roc.py:tiny"), []
    with pytest.raises(KeyboardInterrupt):
        train(config, odd / "run", on_log=interrupt)
    assert train(config, odd / "run", on_log=resumed.append) == str(odd / "run/model")
    assert resumed[0]["step"] == 11
    assert (odd / "run" / WEIGHTS).read_bytes() == (etrica_run / WEIGHTS).read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == [odd.name]


@pytest.mark.parametrize("set_aside", [False, True])
def test_a_released_run_under_such_a_name_is_recovered(tmp_path, set_aside):
    run, logged = shutil.copytree(STORED / "shgn-run", tmp_path / "Paper [v2]/run"), []
    if set_aside:  # As the release did to a stage's only checkpoint.
        (run / "checkpoints/damaged").mkdir()
        for step in (run / "checkpoints/shgn").iterdir():
            step.rename(run / f"checkpoints/damaged/shgn-{step.name}-1790000000")
    record = json.loads((run / "config.json").read_text())
    for key in ("format_version", "written_by", "prepared"):
        del record[key]
    settings = flatten(record) | outputs.sources("shgn", STORED)
    outputs.train("shgn", settings, run, on_log=logged.append)
    assert [line["step"] for line in logged] == [5, 6, 6]
    expected = json.loads((STORED / "shgn-expected.json").read_text())["losses"]
    assert outputs.losses(run) == pytest.approx(expected, rel=1e-5)


def test_a_run_folder_that_cannot_be_written_is_refused_before_the_data_is_read(write):
    config = load_config("configs/roc.py:tiny", {"data.path": "missing"})
    for workdir in "/proc/runs/a", write("file", "") / "run":
        with pytest.raises(UserError, match="cannot write"):
            train(config, workdir)
