import jax
import numpy as np
import pytest

from common.base.config import load_config
from common.commands.contract import Contract
from common.nn.params import parameter_shapes
from common.weights.bart import bart_params
from common.weights.checkpoint import Checkpoint
from etrica_jax.task import TASK
from tests.support import assert_trees_close

CONFIG = load_config("configs/roc.py:plan_and_write,tiny")


@pytest.mark.parametrize("check", ["packing", "gradient"])
def test_no_state_crosses_to_the_next_story_and_every_parameter_learns(check, tmp_path):
    getattr(Contract(TASK, CONFIG, tmp_path, steps=1), check)()


def test_the_decoder_starts_as_barts():
    model, _, dataset = TASK.prepare(CONFIG)
    params = model.initial_params(CONFIG, dataset)
    assert params.keys() == {"vocabulary", "gru", "projection", "decoder"}
    assert_trees_close(params["decoder"], bart_params(Checkpoint.find("@tiny-bart"))["decoder"])


def test_the_sizes_are_the_authors():
    config = load_config("configs/roc.py:plan_and_write", {"model.pretrained": "@tiny-bart"})
    shapes = jax.tree.map(np.shape, parameter_shapes(TASK.build(config)[0]))
    assert len(shapes["gru"]) == 2 * 3 and shapes["gru"]["forward_2"]["hidden_kernel"] == (
        1024,
        3072,
    )
    assert shapes["projection"]["kernel"] == (2 * 1024 + 32, 32)
