"""`prepare --output`, which writes the splits for use elsewhere."""

import json

import numpy as np
import pytest

import etrica_jax.prepare
import etrica_jax.task
import shgn_jax.graph
import shgn_jax.prepare
from common.base.config import load_config
from common.base.errors import UserError
from common.bundled import resolve
from common.data.corpus import SplitFiles, write_splits
from common.text.splits import read_input
from common.text.story import SPLITS, Story


def test_stories_and_events_are_trimmed_and_come_back(write, tmp_path, caplog):
    stories = {
        "train": {"sentences": ["Tom didn't run.", "Ann saw Tom.", "He missed his dog.", "Cut."]},
        "val": {"sentences": ['"Go!" I said.', "No stop", "It ended."], "events": ["a|b", "Ends"]},
        "test": {"context": "We sat. We ate.", "continuation": "She left.", "events": ["left"]},
    }
    for split, story in stories.items():
        write(f"in/{split}.jsonl", json.dumps(story))
    settings = {"data.max_sentences": 3, "model.sentence_weight": 0.0}
    config = load_config("configs/roc.py:tiny", {**settings, "data.path": tmp_path / "in"})
    out = tmp_path / "new/out"
    assert etrica_jax.prepare.prepare(config, output=out) == str(out)
    assert {file.name: file.read_text() for file in out.iterdir()} == {
        "train.source.txt": "[MALE] did n't run .\n",
        "train.target.txt": "[FEMALE] saw [MALE] . he missed his dog .\n",
        "train_event.source.txt": "[EVENT_s] saw MALE [EVENT_sep] missed dog [EVENT_e]\n",
        "val.source.txt": "`` go ! `` i said .\n",
        "val.target.txt": "no stop\tit ended .\n",
        "val_event.source.txt": "[EVENT_s] a|b [EVENT_sep] ends [EVENT_e]\n",
        "test.source.txt": "we sat . we ate .\n",
        "test.target.txt": "she left .\n",
        "test_event.source.txt": "[EVENT_s] left [EVENT_e]\n",
    }
    assert read_input(out, "train")[0].plan == ("saw [MALE]", "missed dog")
    assert "not read back" not in caplog.text
    again = load_config("configs/roc.py:tiny", {**settings, "data.path": out})
    first, second = (etrica_jax.task.TASK.prepare(x).dataset for x in (config, again))
    for split in ("train", "val"):
        np.testing.assert_equal(second.split(split)[0], first.split(split)[0])


def test_endings_come_back_and_graphs_are_as_the_command_prints_them(shgn_run, tmp_path, capsys):
    shgn_jax.prepare.main(["--config=configs/shgn_roc.py:tiny", f"--output={tmp_path}"])
    assert capsys.readouterr().out == f"{tmp_path}\n"

    def letters(story):
        return ["".join(sentence.lower().split()) for sentence in story.sentences]

    for split in SPLITS:
        written, given = read_input(tmp_path, split), read_input(resolve("@sample"), split)
        assert list(map(letters, written)) == list(map(letters, given))
        assert all(x.ending_marked and x.sentences[0].islower() for x in written)
    flags = "--drop-ending", f"--conceptnet={resolve('@sample/triples.tsv')}"
    shgn_jax.graph.main([f"--input={resolve('@sample/test.tsv')}", *flags])
    assert (tmp_path / "graphs/test.jsonl").read_text() == capsys.readouterr().out


def test_a_story_that_the_layout_cannot_hold_is_named(tmp_path, caplog):
    lines = {"val.post": ["we sat . we ate ."], "val.response": ["we left ."]}
    story = Story(("we sat . we ate .", "we left ."), "mine.csv:2")
    write_splits(tmp_path, {"val": SplitFiles(lines, [story])})
    assert "not read back as they were written, such as that of mine.csv:2" in caplog.text


@pytest.mark.parametrize(
    ("name", "message"), [("", "exists already"), ("a", "exists already"), ("a/b", "cannot write")]
)
def test_the_folder_is_refused_before_the_data_is_read(name, message, write, tmp_path):
    write("a", "Mine.")
    config = load_config("configs/roc.py:tiny", {"data.path": "missing"})
    with pytest.raises(UserError, match=message):
        etrica_jax.prepare.prepare(config, output=tmp_path / name)
