"""Using a run's checkpoints, while it trains or afterwards."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from etils import epath
from flax.traverse_util import flatten_dict
from safetensors.numpy import load_file

import etrica_jax.evaluate
import etrica_jax.export
import shgn_jax.export
import shgn_jax.generate
from common.base.errors import UserError
from common.inference.stages import write_stages
from common.scoring.report import command as report
from common.training import checkpoint_reader
from etrica_jax.writer import StoryWriter
from shgn_jax.writer import EndingWriter
from tests.release.outputs import CONTEXTS, PACKAGES
from tests.support import journal

RELEASED = Path(__file__).parent / "release/v1"


def unfinished(run, tmp_path):
    """As if it had been killed just before exporting."""
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("scores"))
    for name in ("model.json", "model.safetensors", "README.md"):
        (copy / "model" / name).unlink()
    return copy


def state_of(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def assert_has_weights(params, model):
    found, expected = flatten_dict(params, sep="/"), load_file(model / "model.safetensors")
    np.testing.assert_equal({path: np.asarray(x) for path, x in found.items()}, expected)


def set_loss(checkpoint, loss):
    file = checkpoint / "metrics/metrics"
    file.write_text(json.dumps({**json.loads(file.read_text()), "val_loss": loss}))


def test_the_best_checkpoint_so_far_is_used_and_nothing_is_touched(
    shgn_run, tmp_path, caplog, capsys, monkeypatch
):
    caplog.set_level(logging.INFO, "storygen")
    monkeypatch.setattr(EndingWriter, "prepare_stages", None)  # It needs no data.
    run = unfinished(shgn_run, tmp_path)
    steps = run / "checkpoints/shgn"
    shutil.copytree(steps / "10", steps / "30.orbax-checkpoint-tmp")
    set_loss(steps / "30.orbax-checkpoint-tmp", 0.0)
    before = state_of(run)
    shgn_jax.generate.main([f"--model={run}", f"--context={CONTEXTS['shgn']}"])
    assert capsys.readouterr().out == shgn_jax.load(shgn_run).generate(CONTEXTS["shgn"]) + "\n"
    assert f"so far of {run}: step 20, in the stage shgn" in caplog.text
    assert_has_weights(EndingWriter.read_parent(str(run)).weights, shgn_run / "model")
    with pytest.raises(UserError, match=r"30 is not kept. The run has 10 \(stage shgn\), 20 \("):
        shgn_jax.load(run, step=30)
    with pytest.raises(UserError, match="--format storygen"):
        shgn_jax.export.export(run, tmp_path / "kept")
    shgn_jax.export.main([f"--model={run}", f"--output={tmp_path}/kept", "--format=storygen"])
    assert state_of(run) == before

    set_loss(steps / "10", 0.0)
    assert shgn_jax.load(run / "model").checkpoint == {"stage": "shgn", "step": 10}
    shutil.rmtree(run)
    kept = shgn_jax.load(tmp_path / "kept")
    assert_has_weights(kept.params, shgn_run / "model")
    assert kept.checkpoint["step"] == 20 and "checkpoint's, of step 20" in kept.read_card()


def test_a_checkpoint_that_goes_or_is_damaged_is_passed_over(etrica_run, tmp_path, monkeypatch):
    run = unfinished(etrica_run, tmp_path)
    set_loss(run / "checkpoints/bart/10", 0.0)  # An earlier stage's loss does not count.
    assert etrica_jax.load(run).checkpoint == {"stage": "etrica", "step": 20}
    file = run / "checkpoints/etrica/20/metrics/metrics"
    sound = file.read_text()
    file.write_text(json.dumps({"val_loss": 1.0, "checksums": {"params": 0}}))
    with pytest.raises(UserError, match=r"20 is gone or damaged \(wrong sum.* has 10 \(stage bart"):
        etrica_jax.load(run, step=20)
    file.write_text(sound)

    load = checkpoint_reader.ocp.load_checkpointables

    def deleted_meanwhile(*args):
        shutil.rmtree(run / "checkpoints/etrica/20", ignore_errors=True)
        return load(*args)

    monkeypatch.setattr(checkpoint_reader.ocp, "load_checkpointables", deleted_meanwhile)
    writer = etrica_jax.load(run)
    assert writer.checkpoint == {"stage": "bart", "step": 10}
    assert "event_encoder" not in writer.params and len(writer.plan("Tom ran.", 2)) == 2
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(UserError, match="not a run that has saved a checkpoint yet"):
        etrica_jax.load(run)


def test_a_steps_scores_are_never_taken_for_the_final_models(etrica_run, tmp_path, capsys):
    run = shutil.copytree(etrica_run, tmp_path / "run", ignore=shutil.ignore_patterns("scores"))
    card = (run / "model/README.md").read_text()
    etrica_jax.evaluate.main([f"--model={run}", "--split=val", "--step=10"])
    scores = json.loads(capsys.readouterr().out)
    logged = next(line for line in journal(run) if "val_ppl" in line)
    assert scores["checkpoint"] == {"stage": "bart", "step": logged["step"]}
    assert scores["ppl"] == pytest.approx(logged["val_ppl"], rel=1e-4)
    assert (run / "model/README.md").read_text() == card
    assert len(list(run.glob("scores/val-*-step10.json"))) == 1
    report.main([str(run), f"--output={tmp_path}/report.html"])
    assert "run (step=10)" in capsys.readouterr().out

    etrica_jax.export.export(run, tmp_path / "bart", step=10)
    assert json.loads((tmp_path / "bart/config.json").read_text())["model_type"] == "bart"
    with pytest.raises(UserError, match="is not a run folder"):
        etrica_jax.load(RELEASED / "etrica-model", step=10)
    with pytest.raises(UserError, match="whole number above 0"):
        etrica_jax.load(run, step=0)


@pytest.mark.parametrize("kind", PACKAGES)
def test_a_released_run_is_prepared_again(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASED)  # Its settings name files from there.
    run = shutil.copytree(f"{kind}-run", tmp_path / "run")
    before, writer = state_of(run), PACKAGES[kind].load(run)
    assert writer.checkpoint == {"stage": kind, "step": 4} and state_of(run) == before
    released = PACKAGES[kind].load(f"{kind}-model")
    assert writer.model.config == released.model.config
    assert writer.codec.tokenizer.to_json() == released.codec.tokenizer.to_json()
    assert type(writer).read_parent(str(run)).weights.keys() == (
        flatten_dict(released.params, sep="/").keys()
    )

    record = json.loads((run / "config.json").read_text())
    record["prepared"]["sha256"]["train"] = "other"
    (run / "config.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match="changed since the run began: train"):
        PACKAGES[kind].load(run)
    record["model"]["architecture"] = "planted:Model"
    (run / "config.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match="never runs code by itself"):
        PACKAGES[kind].load(run)


def test_a_run_that_starts_anew_leaves_no_files_of_its_earlier_model(tmp_path, write):
    write("model/notes.txt", "Mine.")
    for kind, writer in (("shgn", EndingWriter), ("etrica", StoryWriter)):
        write_stages(epath.Path(tmp_path), {kind: writer.load(RELEASED / f"{kind}-model")}, False)
    names = sorted(file.name for file in (tmp_path / "model").iterdir())
    assert names == ["event_graph.json", "notes.txt", "tokenizer.json"]
