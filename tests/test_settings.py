"""Settings that are refused first, that may change, or that have no effect, for both models."""

import json
import logging
import shutil

import pytest

import etrica_jax.evaluate
import etrica_jax.generate
import etrica_jax.train
import shgn_jax.generate
import shgn_jax.train
from common.base.config import flatten, load_config
from common.base.errors import UserError
from common.nn.decoding import Decoding

PACKAGES = {"roc": etrica_jax, "shgn_roc": shgn_jax}
BOTH_MODELS = pytest.mark.parametrize("name", PACKAGES)


@pytest.fixture
def run(name, etrica_run, shgn_run):
    return etrica_run if name == "roc" else shgn_run


@BOTH_MODELS
@pytest.mark.parametrize("value", ["nan", "inf", "-inf", "1e39"])
def test_no_number_in_a_config_may_be_infinite(name, value, tmp_path):
    spec = f"configs/{name}.py:tiny"
    keys = [key for key, x in flatten(load_config(spec).to_dict()).items() if type(x) is float]
    assert len(keys) > 10
    for key in keys:
        with pytest.raises(UserError, match=f"{key} is .* must be a finite number"):
            PACKAGES[name].train.main([f"--config={spec}", f"--config.{key}={value}"])
    config = load_config(spec)
    config.decoding.length_penalty = float(value)
    with pytest.raises(UserError, match="must be a finite number"):
        PACKAGES[name].train.train(config, tmp_path)


@BOTH_MODELS
@pytest.mark.parametrize("flag", ["length-penalty", "temperature", "top-p"])
@pytest.mark.parametrize("value", ["nan", "inf"])
def test_nor_may_a_flag(name, run, flag, value):
    command = [f"--model={run}", "--context=Tom ran.", f"--{flag}={value}"]
    with pytest.raises(UserError, match=f"is {value}; it must be a finite number"):
        PACKAGES[name].generate.main(command)


@BOTH_MODELS
def test_more_new_tokens_than_positions_are_refused_before_the_data_is_read(name, tmp_path):
    settings = {"decoding.max_new_tokens": 5000, "data.path": "missing"}
    with pytest.raises(UserError, match=r"max_new_tokens is 5000, but .* allow at most"):
        PACKAGES[name].train.train(load_config(f"configs/{name}.py:tiny", settings), tmp_path)


@BOTH_MODELS
@pytest.mark.parametrize("is_exported", [True, False])
def test_decoding_may_change_and_nothing_is_trained_again(name, run, is_exported, tmp_path):
    copy, package, lines = shutil.copytree(run, tmp_path / "run"), PACKAGES[name], []
    if not is_exported:
        shutil.rmtree(copy / "model")
    config = load_config(f"configs/{name}.py:tiny", {"decoding.max_new_tokens": 7})
    model = package.train.train(config, copy, on_log=lines.append)
    assert package.load(model).decoding.max_new_tokens == 7 and not lines
    assert json.loads((copy / "config.json").read_text())["decoding"]["max_new_tokens"] == 7
    assert "decoding.max_new_tokens = 7\n" in (copy / "model/README.md").read_text()
    weights = "model/model.safetensors"
    assert (copy / weights).read_bytes() == (run / weights).read_bytes()


@pytest.mark.parametrize(
    ("options", "idle"),
    [
        ({"length_penalty": 2.0}, ["length_penalty"]),
        ({"length_penalty": 2.0, "num_beams": 3}, []),
        ({"seed": 3, "num_beams": 3}, ["seed"]),
        ({"seed": 3, "temperature": 0.5}, []),
        ({"no_repeat_ngram_size": 21}, ["no_repeat_ngram_size"]),
    ],
)
def test_which_options_have_no_effect(options, idle):
    given = {key: value for key, value in options.items() if key != "seed"}
    settings = Decoding(20, do_sample=True).override(**given)
    assert [message.split()[0] for message in settings.idle(options)] == idle


@BOTH_MODELS
def test_an_option_without_effect_is_named(name, run, caplog):
    caplog.set_level(logging.WARNING)
    command = [f"--model={run}", "--context=Tom ran.", "--top-p=0.9"]
    PACKAGES[name].generate.main(command)
    assert "no effect" not in caplog.text
    PACKAGES[name].generate.main([*command, "--length-penalty=2"])
    assert "(--length-penalty) has no effect without beam search" in caplog.text


def test_scores_record_the_room_that_was_used(etrica_run, tmp_path):
    model = shutil.copytree(etrica_run / "model", tmp_path / "model")
    scores = etrica_jax.evaluate.evaluate(model, "val", 2, one_sentence_per_event=True)
    assert scores["decoding"]["max_new_tokens"] == 4 * 20  # The model's own is 48.
