import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from common.base.config import load_config
from common.base.errors import UserError
from common.bundled import resolve
from common.data.sentence_encoder import SentenceEncoder
from common.text.readers import read_stories
from common.training.metrics import MetricLogger
from common.weights.checkpoint import Checkpoint
from etrica_jax import train as command
from etrica_jax.task import TASK
from etrica_jax.train import train
from tests.support import journal


def tiny(**overrides):
    return load_config(
        "configs/roc.py:tiny", {k.replace("__", "."): v for k, v in overrides.items()}
    )


def prepare(config):
    return TASK.prepare(config).dataset


def curve(workdir):
    return [
        (x["step"], x.get("loss"), x.get("grad_norm"), x.get("val_loss")) for x in journal(workdir)
    ]


def test_a_run_learns_and_leaves_its_files(etrica_run):
    steps = [line for line in journal(etrica_run) if "loss" in line]
    checks = [line for line in journal(etrica_run) if "loss" not in line]
    assert [(x["step"], x["stage"]) for x in steps] == [
        (step, "bart" if step <= 10 else "etrica") for step in range(1, 21)
    ]
    assert steps[0]["loss"] == pytest.approx(np.log(1004), abs=0.1)
    assert checks[1]["val_loss"] < checks[0]["val_loss"] < steps[0]["loss"]
    assert all(line["devices"] == 1 and line["grad_norm"] > 0 for line in steps)
    assert json.loads((etrica_run / "config.json").read_text())["train"]["steps"] == 20
    assert list(etrica_run.glob("tensorboard/events.*"))


def test_an_interrupted_run_resumes_exactly_in_a_relative_workdir(
    etrica_run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    argv = ["--config=configs/roc.py:tiny", "--workdir=runs/a", "--config.train.checkpoint_every=5"]
    record_step, seen, stops = MetricLogger.record_step, [], [8, 18]

    def record_or_stop(self, step, *rest):
        seen.append(step)
        if stops and step == stops[0]:
            raise KeyboardInterrupt(stops.pop(0))
        record_step(self, step, *rest)

    monkeypatch.setattr(MetricLogger, "record_step", record_or_stop)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            command.main(argv)
    command.main(argv)
    assert seen == [*range(1, 9), *range(6, 19), *range(16, 21)]
    extra_checks = ((5, None), (15, None))
    assert [x for x in curve(tmp_path / "runs/a") if x[:2] not in extra_checks] == curve(etrica_run)


@pytest.mark.parametrize(
    ("lost", "steps_again"),
    [("bart/10/params", []), ("etrica/20/params", list(range(11, 21)))],
)
def test_only_a_last_stage_without_a_sound_checkpoint_is_trained_again(
    etrica_run, tmp_path, lost, steps_again
):
    run, lines = shutil.copytree(etrica_run, tmp_path / "run"), []
    shutil.rmtree(run / "model")
    shutil.rmtree(run / "checkpoints" / lost)
    train(tiny(), run, on_log=lines.append)
    assert [line["step"] for line in lines if "loss" in line] == steps_again
    weights = "model/model.safetensors"
    assert (run / weights).read_bytes() == (etrica_run / weights).read_bytes()


def test_a_finished_run_is_left_alone(etrica_run):
    written = (etrica_run / "model/model.safetensors").stat().st_mtime_ns
    train(tiny(), etrica_run)
    with pytest.raises(UserError, match=r"model\.fusion was 'attention' and is now 'none'"):
        train(tiny(model__fusion="none"), etrica_run)
    assert (etrica_run / "model/model.safetensors").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "stories: no such file or folder"),
        ({"train.tsv": "A.\tB.\n", "val.tsv": ""}, r"val\.tsv: holds no stories"),
        ({"train.tsv": "A.\tB.\nAlone.\n", "val.tsv": "A.\tB."}, r"train\.tsv:2: .* two sentences"),
        (
            {"train.tsv": "A.\t" + "b " * 600, "val.tsv": "A.\tB."},
            r"train\.tsv:1: takes 604 tokens",
        ),
    ],
)
def test_bad_data_is_named(write, tmp_path, files, message):
    for name, content in files.items():
        write(f"stories/{name}", content)
    with pytest.raises(UserError, match=message):
        train(tiny(data__path=str(tmp_path / "stories")), tmp_path / "run")


@pytest.mark.parametrize(
    "setting",
    [{"seed": -1}, {"model__dropout": 1.5}, {"stages__inherit": "none"}, {"train__epochs": "inf"}],
)
def test_a_wrong_setting_is_found_before_the_data_is_read(setting, tmp_path):
    with pytest.raises(UserError, match=next(iter(setting)).replace("__", ".") + " is "):
        train(tiny(data__path="missing", **setting), tmp_path)


def test_a_tokenizer_past_the_vocabulary_is_named(write, tmp_path):
    write("bart/tokenizer.json", resolve("@tiny-bart/tokenizer.json").read_bytes())
    write("bart/config.json", resolve("@tiny-bart/config.json").read_text().replace("1000", "900"))
    with pytest.raises(UserError, match="ids up to 999, past the model's vocabulary of 900"):
        prepare(tiny(model__pretrained=str(tmp_path / "bart")))


def test_prepared_data_keeps_its_order_and_follows_the_files(write, tmp_path, monkeypatch):
    write("val.tsv", "A.\tB.\n")
    lines = resolve("@sample/train.tsv").read_text().splitlines(keepends=True)
    file, config = write("train.tsv", "".join(lines[:12])), tiny(data__path=str(tmp_path))
    prepared, encoder = (
        prepare(config),
        SentenceEncoder.from_checkpoint(Checkpoint.find("@tiny-bert")),
    )
    split = prepared.split("train")
    for index, story in enumerate(read_stories(file)):
        vectors, example = encoder.embed(story.sentences[1:]), split[index]
        norms = np.linalg.norm(vectors, axis=1)
        cosines = vectors @ vectors.T / np.outer(norms, norms)
        np.testing.assert_allclose(example["similarities"], cosines.ravel(), atol=1e-6)
        assert len(example["target"]) == split.lengths["target"][index]
    assert prepare(config).folders == prepared.folders and len(prepared.folders) == 2
    shorter = prepare(tiny(data__path=str(tmp_path), data__max_sentences=3))
    folders = {*prepared.folders, *shorter.folders}
    write("train.tsv", "".join(lines[1:13]))
    folders.update(prepare(config).folders)
    monkeypatch.setattr("common.data.dataset.parser_version", lambda: "another")
    assert len(folders.union(prepare(config).folders)) == 4 * 2


def test_a_mistake_is_one_line_and_status_2():
    argv = ["-m", "etrica_jax.train", "--config=configs/roc.py:tiny", "--config.train.stepz=1"]
    result = subprocess.run([sys.executable, *argv], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "error: unknown config key train.stepz; did you mean train.steps?\n"


def test_a_run_from_before_a_setting_existed_is_still_its_own(etrica_run, tmp_path):
    file = shutil.copytree(etrica_run, tmp_path / "run") / "config.json"
    record = json.loads(file.read_text())
    del record["model"]["order_weight"]
    file.write_text(json.dumps(record | {"written_by": "0.0.1"}))
    assert train(tiny(), tmp_path / "run") == str(tmp_path / "run/model")
