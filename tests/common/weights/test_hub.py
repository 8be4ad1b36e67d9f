"""Loading by hub name, from the hub library's own cache, offline."""

import json
import shutil

import pytest

import etrica_jax
import shgn_jax
from common.base.errors import UserError
from etrica_jax.evaluate import evaluate


@pytest.fixture
def publish(tmp_path, write, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def publish(folder):
        commit = "0" * 40
        repository = write("models--ann--stories/refs/main", commit).parents[1]
        return shutil.copytree(folder, repository / "snapshots" / commit)

    return publish


def test_a_hub_name_opens_the_whole_model(shgn_run, publish):
    publish(shgn_run / "model")
    context = "Tom baked a cake. The oven was hot. He forgot the timer. Smoke filled the kitchen."
    ours, fetched = shgn_jax.load(shgn_run), shgn_jax.load("ann/stories")
    assert fetched.generate(context) == ours.generate(context)
    assert fetched.draw(context) == ours.draw(context)


def test_another_machines_stories_are_asked_for(etrica_run, publish):
    file = publish(etrica_run / "model") / "model.json"
    settings = json.loads(file.read_text())
    settings["data"]["path"] = "/elsewhere/stories.csv"
    file.write_text(json.dumps(settings))
    with pytest.raises(UserError, match=r"stories\.csv, which is not here; .* --data"):
        evaluate("ann/stories")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ann/stories", "has no model.json"),
        ("ann/poems", "is not a folder, and could not be fetched"),
        ("runs/rock", "runs/rock: no such folder"),
        ("configs/rock", "configs/rock: no such folder"),
        ("../rock", "rock: no such folder"),
    ],
)
def test_what_is_no_model_is_named(etrica_run, publish, name, message):
    publish(etrica_run / "tensorboard")
    with pytest.raises(UserError, match=message):
        etrica_jax.load(name)
