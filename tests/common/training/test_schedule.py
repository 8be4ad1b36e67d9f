import numpy as np
import pytest

from common.base.config import load_config
from common.base.errors import UserError
from common.training.optimizer import Optimizer
from common.training.settings import TrainSettings


def settings(**changes):
    return TrainSettings(0, **{**load_config("configs/roc.py").train, **changes})


def test_the_budget_is_the_total_over_all_stages():
    assert settings(epochs=2, batch_size=10).stage_steps([0.25, 0.75], 100) == [
        range(5),
        range(5, 20),
    ]
    assert settings(steps=20).stage_steps([1.0], 100) == [range(20)]
    assert settings(steps=1).stage_steps([0.9, 0.1], 100) == [range(0), range(1)]


def test_the_rate_rises_then_falls_and_no_step_is_wasted():
    rates = Optimizer(settings(learning_rate=1.0, warmup_steps=1), 5).schedule(np.arange(5))
    np.testing.assert_allclose(rates, [0.5, 1, 0.75, 0.5, 0.25])


def test_an_accelerator_compiles_one_shape_unless_the_stage_is_long():
    assert [settings().shape_count(steps, "gpu") for steps in (3451, 60_000, 10**6)] == [1, 2, 3]
    assert settings().shape_count(10, "cpu") == 3


@pytest.mark.parametrize("key", ["batch_size", "steps", "epochs", "log_every", "accumulation"])
def test_zero_is_refused(key):
    with pytest.raises(UserError, match=f"train.{key} is 0"):
        settings(**{key: 0})
