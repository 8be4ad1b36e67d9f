import json

import pytest

from common.base.config import load_config
from common.base.errors import UserError
from common.text.forms import TextForm
from common.text.writing_prompts import split_post
from common.training.run_folder import RunFolder
from common.weights.records import from_dict
from etrica_jax.preparation import make_form


def form_of(config):
    return make_form(load_config(config))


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


@pytest.mark.parametrize(
    ("now", "message"),
    [
        ({"respelled": True, "sha256": {"train": "a"}}, "Finish it with the release that began it"),
        ({"sha256": {"train": "b"}}, "or where their sentences are cut"),
    ],
)
def test_a_run_does_not_resume_on_text_that_is_read_otherwise(tmp_path, now, message):
    config, run = load_config("configs/wp.py"), RunFolder(tmp_path)
    with run.claimed(config, {"sha256": {"train": "a"}}):
        (run.checkpoints("bart") / "1").mkdir(parents=True)
    with pytest.raises(UserError, match=message), run.claimed(config, now):
        pass
    assert "respelled" not in json.loads((tmp_path / "config.json").read_text())["prepared"]
