import jax
import numpy as np
import pytest

from common.base.config import load_config
from common.base.errors import UserError
from common.base.sharding import Placement
from common.data.batches import Batches, batches_of
from common.data.dataset import read_examples, write_examples
from common.data.examples import Split
from common.data.loader import prefetch
from common.data.packing import Grid
from common.data.rows import Rows, look_up
from common.nn.decoding import SpecialTokens
from shgn_jax.task import TASK
from tests.support import assert_trees_close


def rows_of(places, width=4, prefix=(2, 0), **features):
    stories = zip(*features.values(), strict=True)
    examples = [dict(zip(features, map(np.int32, story), strict=True)) for story in stories]
    special = SpecialTokens(prefix, end=2, pad=1)
    return Rows(Split.of(examples), np.array(places), {"target": width, "a+b": width}, special, 9)


def test_a_target_worked_by_hand():
    rows = rows_of([[1, 0], [-1, -1]], 6, target=[[2, 0, 2], [2, 0, 7, 2]])
    tokens, labels, scored, _ = rows.target
    assert tokens.ids.tolist() == [[2, 0, 7, 2, 0, 0], [0] * 6]
    assert tokens.positions[0].tolist() == [0, 1, 2, 0, 1, 0]
    assert tokens.segments.tolist() == [[1, 1, 1, 2, 2, 0], [0] * 6]
    assert labels[scored].tolist() == [7, 2, 2]


def test_joined_features_worked_by_hand():
    rows = rows_of([[0, 1], [2, -1]], a=[[1], [], [4, 5]], b=[[2, 3], [8], []])
    ids, positions, segments = rows.tokens(("a", "b"), "a+b")
    assert ids.tolist() == [[1, 2, 3, 8], [4, 5, 0, 0]]
    assert positions.tolist() == [[0, 1, 2, 0], [0, 1, 0, 0]]
    assert segments.tolist() == [[1, 1, 1, 2], [1, 1, 0, 0]]


def test_an_id_past_the_vocabulary_is_refused():
    with pytest.raises(UserError, match=r"ids \[9\] are outside the vocabulary of 9"):
        _ = rows_of([[0]], prefix=(8,), target=[[8, 9]]).target


def test_stored_examples_come_back_in_order_across_records(tmp_path, monkeypatch):
    monkeypatch.setattr("common.data.dataset._STORIES_PER_RECORD", 2)
    examples = [
        {"ids": np.arange(n, dtype=np.int32), "none": np.zeros(0, np.float32)} for n in range(25)
    ]
    write_examples(tmp_path, {"train": examples})
    split = read_examples(tmp_path, "train")
    assert_trees_close([split[index] for index in range(len(split))], examples, 0, 0)


class Targets:
    table = None

    def lengths(self, features):
        return features

    def collate(self, split, places, widths):
        rows = Rows(split, places, widths, None, 9)
        return {"target": rows.tokens(("target",), "target").ids}


def test_a_long_story_late_in_the_run_needs_no_new_shape(monkeypatch):
    monkeypatch.setattr("common.data.batches._SURVEYED_STORIES", 16)
    monkeypatch.setattr("common.data.batches._HEAVIEST_STORIES", 1)
    split = rows_of([], target=[[1] * (90 if n == 70 else 5) for n in range(100)]).split
    batches = Batches(split, Targets(), batches_of(np.arange(100), 4), Grid(2, 2))
    assert {loaded.batch["target"].shape for loaded in batches} == {(2, 96)}


def test_the_loader_gives_the_devices_what_the_host_would_look_up():
    model, _, dataset = prepared = TASK.prepare(load_config("configs/shgn_roc.py:tiny"))
    on_host, pointing = (
        Batches.one_pass(dataset.split("val"), prepared.collator(model), Grid(2, 2), looked_up)
        for looked_up in (True, False)
    )
    loaded = [x.batch for x in prefetch(pointing, Placement().split_rows, start=1)]
    assert all(isinstance(x, jax.Array) for x in jax.tree.leaves(loaded))
    found = jax.jit(look_up)(loaded, np.array(dataset.table))
    assert_trees_close(found, [x.batch for x in on_host][1:], 0, 0)
