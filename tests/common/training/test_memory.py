"""The advice for a device that is out of memory is true of the case at hand."""

from types import SimpleNamespace

import jax.numpy as jnp
import pytest

import etrica_jax
from common.base.config import load_config
from common.base.errors import UserError
from common.training.settings import TrainSettings, advice_for_step
from common.training.step import TrainStep
from etrica_jax.train import train


def too_much(*_):
    return jnp.ones((2**25, 2**25)).block_until_ready()


@pytest.mark.parametrize(
    ("batch", "accumulation", "devices", "mode", "advice"),
    [
        (64, 1, 1, "jit", "accumulation to 2, so that it computes 32 of a batch's"),
        (64, 2, 4, "jit", "accumulation to 4, so that it computes 4 of a batch's"),
        (64, 64, 1, "jit", "no batch setting can help: train on shorter stories, or use a smaller"),
        (64, 8, 8, "jit", "no batch setting can help: train on shorter stories, or set parallel"),
        (8, 1, 8, "fsdp", "no batch setting can help: train on shorter stories, or use a smaller"),
    ],
)
def test_the_advice_for_a_step(batch, accumulation, devices, mode, advice):
    settings = {"train.batch_size": batch, "train.accumulation": accumulation}
    settings = TrainSettings(0, **load_config("configs/roc.py", settings).train)
    given = advice_for_step(settings, SimpleNamespace(devices=devices, mode=mode, platform="gpu"))
    assert advice in given
    assert ("dropout draws other masks" in given) == ("accumulation" in advice)


@pytest.mark.parametrize(
    ("method", "advice"),
    [("__call__", r"raise train\.accumulation to 2"), ("initial_state", "the weights do not fit")],
)
def test_a_run_gives_it(method, advice, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainStep, method, too_much)
    with pytest.raises(UserError, match=f"out of memory; {advice}"):
        train(load_config("configs/roc.py:tiny"), tmp_path)


@pytest.mark.parametrize(
    ("options", "flag"),
    [({}, "--max-new-tokens"), ({"num_beams": 3}, "--num-beams"), ({"candidates": 4}, "--cand")],
)
def test_one_story_is_not_told_to_lower_its_batch(etrica_run, monkeypatch, options, flag):
    monkeypatch.setattr("common.inference.generation.generation_step", lambda *_: too_much)
    with pytest.raises(UserError, match=f"only one story at a time, so lower {flag}"):
        etrica_jax.load(etrica_run).generate("Tom ran.", "fell", **options)
