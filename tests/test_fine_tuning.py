"""Runs that start from a trained model, with the settings that an experiment wants."""

import json
import logging
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import etrica_jax.train
import shgn_jax.train
from common.base.config import load_config
from common.base.errors import UserError
from common.bundled import resolve
from common.text.readers import read_stories
from common.text.tokenizer import Tokenizer
from tests.support import journal

WEIGHTS = "model/model.safetensors"


def test_a_changed_model_is_fine_tuned_and_resumes_without_its_parent(
    etrica_run, tmp_path, monkeypatch, caplog, request
):
    caplog.set_level(logging.INFO, "storygen")
    monkeypatch.setattr(sys, "path", list(sys.path))
    request.addfinalizer(lambda: sys.modules.pop("changed", None))
    source = shutil.copy(Path(__file__).parents[1] / "examples/gated.py", tmp_path / "changed.py")
    parent = shutil.copytree(etrica_run / "model", tmp_path / "parent")
    settings = {
        "model.architecture": f"{source}:Gated",
        "data.train_limit": 8,
        "data.eval_limit": 8,
        "train.init_from": parent,
        "train.steps": 60,
        "train.checkpoint_every": 2,
        "train.learning_rate": 0.03,
        "train.new_learning_rate": 0.06,
        "train.weight_decay": 0.1,
        "train.label_smoothing": 0.1,
        "train.freeze": "encoder,event_encoder",
        "train.patience": 3,
    }

    def train(run, on_log=None, **changes):
        changes = {f"train.{key}": value for key, value in changes.items()}
        config = load_config("configs/roc.py:tiny", settings | changes)
        etrica_jax.train.train(config, tmp_path / run, on_log=on_log)

    train("whole", samples=1)
    whole, lines = tmp_path / "whole", journal(tmp_path / "whole")
    assert "New: gate\n  Left behind: similarity" in caplog.text
    assert "--config.train.keep_checkpoints=false" in caplog.text
    assert {line["stage"] for line in lines} == {"etrica"}
    assert lines[0]["words"] < journal(etrica_run)[0]["words"] - 0.3
    assert [lines[1]["learning_rate"], lines[1]["new_learning_rate"]] == pytest.approx(
        [0.03 * 59 / 60, 0.06 * 59 / 60]
    )
    validations = [line for line in lines if "val_loss" in line]
    best, last = min(validations, key=lambda line: line["val_loss"])["step"], lines[-1]["step"]
    assert last == best + 6 < 60
    before, after = load_file(etrica_run / WEIGHTS), load_file(whole / WEIGHTS)
    same = {x for x in before.keys() & after.keys() if np.array_equal(before[x], after[x])}
    assert same == {x for x in before if x.startswith(("encoder/", "event_encoder/"))}
    record, card = json.loads((whole / "config.json").read_text()), whole / "model/README.md"
    assert record["new_parameters"] == ["gate/bias", "gate/kernel"]
    sha256 = record["parent"]["sha256"]
    assert f"from parent, whose weights have the SHA-256 {sha256}" in card.read_text()
    assert f"those of step {best}," in card.read_text()
    context = read_stories(resolve("@sample/val.tsv"))[0].sentences[0]
    (events,) = whole.glob("tensorboard/events.*")
    assert caplog.text.count(f"Context:   {context}\n    Events: ") == len(validations)
    assert events.read_bytes().count(b"Written:") == len(validations)

    def stop(line):
        if line["step"] == last - 1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train("resumed", stop)
    shutil.rmtree(parent)
    source.write_text(source.read_text() + "# Edited.\n")
    with pytest.raises(UserError, match=r"train\.checkpoint_every was 2 and is now 3"):
        train("resumed", checkpoint_every=3)
    resumed = []
    train("resumed", resumed.append)
    assert "source has changed since this run last trained: changed. " in caplog.text
    assert [line["step"] for line in resumed] == [last - 1, last, last]
    assert (tmp_path / "resumed" / WEIGHTS).read_bytes() == (whole / WEIGHTS).read_bytes()

    shutil.rmtree(tmp_path / "resumed/model")  # As if killed between stopping and exporting.
    train("resumed", resumed.append, keep_checkpoints=False)
    assert len(resumed) == 3 and not (tmp_path / "resumed/checkpoints").exists()
    assert (tmp_path / "resumed" / WEIGHTS).read_bytes() == (whole / WEIGHTS).read_bytes()


def test_a_finished_runs_checkpoints_go_only_if_its_model_is_whole(shgn_run, tmp_path):
    run = shutil.copytree(shgn_run, tmp_path / "run")
    config = load_config("configs/shgn_roc.py:tiny", {"train.keep_checkpoints": False})
    (run / WEIGHTS).unlink()
    with pytest.raises(UserError, match="so the checkpoints are kept"):
        shgn_jax.train.train(config, run)
    assert (run / "checkpoints").exists()
    shutil.copy(shgn_run / WEIGHTS, run / WEIGHTS)
    shgn_jax.train.train(config, run)
    assert not (run / "checkpoints").exists() and (run / WEIGHTS).exists()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("init_from", "/missing", "/missing: no such folder"),
        ("init_from", "", "train.init_from is empty"),
        ("label_smoothing", 1.0, "from 0 to under 1"),
        ("weight_decay", -0.1, "must not be negative"),
        ("patience", 0, "above 0"),
    ],
)
def test_a_wrong_setting_is_refused_before_the_data_is_read(key, value, message, tmp_path):
    config = load_config("configs/roc.py:tiny", {f"train.{key}": value, "data.path": "missing"})
    with pytest.raises(UserError, match=message):
        etrica_jax.train.train(config, tmp_path)


@pytest.mark.slow
def test_a_word_keeps_its_vector_in_another_vocabulary(tmp_path, caplog):
    caplog.set_level(logging.INFO, "storygen")
    child = {"train.init_from": tmp_path / "a", "train.freeze": "words", "train.samples": 1}
    vectors = []
    for name, settings in (
        ("a", {"data.train_limit": 8}),
        ("b", {"data.train_limit": 16, **child}),
    ):
        settings |= {"train.steps": 2, "train.accumulation": 2, "data.eval_limit": 4}
        config = load_config("configs/shgn_roc.py:transformer,tiny", settings)
        shgn_jax.train.train(config, tmp_path / name)
        words = Tokenizer((tmp_path / name / "model/tokenizer.json").read_text())
        table = load_file(tmp_path / name / WEIGHTS)["words/embedding"]
        vectors.append({words.token_of(n): table[n].tolist() for n in range(len(words))})
    old, new = vectors
    assert list(old) != list(new)[: len(old)] and all(new[word] == old[word] for word in old)
    assert f"{len(new) - len(old)} of {len(new)} rows of words/embedding" in caplog.text
    assert caplog.text.count("Written:") == 1
