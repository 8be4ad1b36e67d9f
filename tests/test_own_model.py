"""A user's model, in a file outside the checkout."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import etrica_jax.evaluate
import etrica_jax.export
import etrica_jax.generate
import shgn_jax.train
from common.base.errors import UserError
from etrica_jax import load, load_config
from etrica_jax.train import train
from tests.support import journal

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples/gated.py"


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in ("gated", "mine"):
        sys.modules.pop(name, None)


def test_the_manual_shows_the_whole_example():
    text = EXAMPLE.read_text()
    assert len(text.splitlines()) < 80 and text in (ROOT / "docs/architecture.md").read_text()


def test_the_example_trains_resumes_generates_and_evaluates(elsewhere, capsys):
    shutil.copy(EXAMPLE, elsewhere)
    settings = {"model.architecture": "gated:Gated", "stages.bart_share": 0, "data.train_limit": 16}
    config, resumed = load_config("configs/roc.py:tiny", settings), []

    def stop(line):
        if line["step"] == 15:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(config, "run", on_log=stop)
    with pytest.raises(UserError, match="--architecture gated:Gated"):
        load("run")
    assert load("run", architecture="gated:Gated").checkpoint == {"stage": "etrica", "step": 10}
    model = train(config, "run", on_log=resumed.append)
    assert resumed[0]["step"] == 11
    first = journal(elsewhere / "run")[0]
    assert first["loss"] == pytest.approx(first["lm"] + 0.01 * first["closed"]) != first["lm"]

    assert 'architecture="MODULE:Gated")' in Path(model, "README.md").read_text()
    command = [f"--model={model}", "--context=Tom ran.", "--events=fell | cried"]
    with pytest.raises(UserError, match="--architecture gated:Gated"):
        etrica_jax.generate.main(command)
    etrica_jax.generate.main([*command, "--architecture=gated:Gated"])
    writer = load(model, architecture="gated.py:Gated")
    assert capsys.readouterr().out == writer.generate("Tom ran.", "fell | cried") + "\n"
    assert "gate" in writer.params and "similarity" not in writer.params
    etrica_jax.evaluate.main([f"--model={model}", "--split=val", "--architecture=gated:Gated"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["ppl"] == pytest.approx(resumed[-1]["val_ppl"], rel=1e-4)
    with pytest.raises(UserError, match="do not fit"):
        load(model, architecture="etrica")
    with pytest.raises(UserError, match="only plain BART and GPT-2"):
        etrica_jax.export.export(model, "out", architecture="gated:Gated")


def test_a_model_folder_runs_no_code_by_itself(etrica_run, elsewhere):
    model = shutil.copytree(etrica_run / "model", elsewhere / "model")
    (elsewhere / "mine.py").write_text("open('ran', 'w')")
    settings = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(settings | {"architecture": "mine:Mine"}))
    with pytest.raises(UserError, match="never runs code"):
        load(model)
    assert not (elsewhere / "ran").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpt3", "must be one of shgn"),
        ("missing:Mine", "cannot import missing"),
        ("missing.py:Mine", "missing.py: no such file"),
        ("mine:Other", "mine has no class Other"),
        ("mine:Mine", "that extends common.nn.model.Model"),
        ("json.py:Mine", "another module has the name json"),
    ],
)
def test_a_wrong_architecture_is_refused(elsewhere, name, message):
    for file in ("mine.py", "json.py"):
        (elsewhere / file).write_text("class Mine: ...")
    config = load_config("configs/shgn_roc.py:tiny", {"model.architecture": name})
    with pytest.raises(UserError, match=message):
        shgn_jax.train.train(config, "run")


def test_a_run_from_before_the_key_is_one_of_the_first_architecture(etrica_run, tmp_path):
    run = shutil.copytree(etrica_run, tmp_path / "run")
    record = json.loads((run / "config.json").read_text())
    del record["model"]["architecture"]
    (run / "config.json").write_text(json.dumps(record))
    assert train(load_config("configs/roc.py:tiny"), run) == str(run / "model")
    with pytest.raises(UserError, match="architecture was 'etrica' and is now 'plan_and_write'"):
        train(load_config("configs/roc.py:tiny", {"model.architecture": "plan_and_write"}), run)
