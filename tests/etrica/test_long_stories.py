import logging

import pytest

from common.base.config import load_config
from common.text.story import Story
from etrica_jax import generate
from etrica_jax.data.trimming import Trimming
from etrica_jax.evaluate import evaluate
from etrica_jax.task import TASK
from etrica_jax.train import train
from tests.support import journal


def test_what_is_shortened_or_skipped_is_counted(caplog):
    caplog.set_level(logging.INFO)
    _, codec = TASK.build(load_config("configs/wp.py:tiny"))
    short, long = "a", "a " * 9
    given = [(short,) * 2, (short,) * 5, (short, short, long), (short, long), (short,)]
    stories = [Story(x, f"file:{n}", ("e",) * (len(x) - 1)) for n, x in enumerate(given, 1)]
    kept = Trimming(max_sentences=3, max_tokens=10).apply(stories, codec.words, "train")
    assert [(len(x.sentences), len(x.plan)) for x in kept] == [(2, 1), (3, 2), (2, 1)]
    assert "1 are shortened to data.max_sentences and 1 to data.max_tokens" in caplog.text
    assert "file:4: skipped a story without two sentences that fit (2 in all)" in caplog.text


@pytest.mark.slow
def test_writing_prompts_from_end_to_end(real_data, tmp_path, capsys):
    settings = {"data.path": str(real_data / "wp"), "data.train_limit": 40, "data.eval_limit": 8}
    train(load_config("configs/wp.py:tiny", {**settings, "train.steps": 4}), tmp_path)
    scores = evaluate(tmp_path, "val", 8)
    assert scores["ppl"] == pytest.approx(journal(tmp_path)[-1]["val_ppl"], rel=1e-5)
    generate.main([f"--model={tmp_path}", f"--input={real_data}/wp", "--split=test"])
    assert len(capsys.readouterr().out.splitlines()) == 50
