import json
import shutil

import pytest

import etrica_jax
from common.base.config import load_config
from common.text.forms import TextForm
from common.text.writing_prompts import split_post
from common.training.run_folder import RunFolder
from common.weights.export import from_dict
from etrica_jax.task import TASK
from etrica_jax.train import train


def form_of(config):
    return TASK.build(load_config(config, {"model.pretrained": "@tiny-bart"}))[1].form


def test_a_paragraph_ends_a_sentence_and_marks_join_the_next():
    line = "Day one <newline> <newline> *** <newline> I don ’ t know . It rained . <newline> --"
    assert split_post(line) == ["Day one", "*** I don't know .", "It rained . --"]


@pytest.mark.parametrize(
    ("corpus", "typed", "expected"),
    [
        ("`` I did n't , '' he said .", "“I didn’t,” he said.", '" i didn\'t , " he said .'),
        ("`` I CA N'T !", "\"I CAN'T!", "\" i can't !"),
        ("We can not , we 're gon na go .", "We cannot, we're gonna go.", None),
        ("The boys ' cut ( 5 % ) : $ 3 ; ok ?", "The boys' cut (5%): $3; ok?", None),
        ("Wait ... what -- [ # 1 ] ? !", "Wait…what--[#1]?!", None),
        ("Go . <newline> Now .", "Go.\nNow.", "go . now ."),
    ],
)
@pytest.mark.parametrize("config", ["configs/wp.py", "configs/wp.py:natural"])
def test_the_corpus_and_a_typed_prompt_get_one_form(config, corpus, typed, expected):
    form = form_of(config)
    assert form.to_corpus(corpus) == form.to_corpus(typed) == form.to_corpus(form.to_corpus(typed))
    if expected and form.name == "lower":
        assert form.to_corpus(corpus) == expected


def test_people_get_ordinary_text_back():
    form = form_of("configs/wp.py")
    raw = form.to_corpus("`` I did n't ! '' he said . It 's ( nearly ) $ 5 .")
    assert form.to_ordinary(raw) == "\"I didn't!\" he said. It's (nearly) $5."


def test_released_models_and_other_corpora_keep_their_spelling():
    released = from_dict(TextForm, {"name": "lower", "casing": {}})
    assert released.to_corpus("`` I did n't , '' he said .") == "`` i did n't , '' he said ."
    assert released.to_corpus('"I didn\'t."') == '" i didn\'t . "'
    assert not form_of("configs/roc.py").respells


def test_a_run_of_the_first_release_ends_with_the_rules_that_it_began_with(write, tmp_path):
    story = "\"Stop!\" Ann said. `` I did n't , '' he said .\n"
    write("stories/train.txt", story * 8), write("stories/val.txt", story)
    settings = {"data.path": tmp_path / "stories", "train.steps": 2, "model.inputs": "joined"}
    config, run = load_config("configs/wp.py:tiny", settings), tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunFolder, "text_rules", 1)
        train(config, run)
    record = json.loads((run / "config.json").read_text())
    del record["prepared"]["text_rules"]
    (run / "config.json").write_text(json.dumps(record))
    shutil.rmtree(run / "model")
    writer = etrica_jax.load(train(config, run))
    assert not writer.codec.form.respells and writer.planner.usual_length == 2
    assert TASK.prepare(config).dataset.record["sha256"] != record["prepared"]["sha256"]
