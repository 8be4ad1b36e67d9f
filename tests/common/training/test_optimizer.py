import jax.numpy as jnp
import numpy as np
import pytest
import torch

from common.base.config import load_config
from common.training.optimizer import Optimizer
from common.training.settings import TrainSettings


def optimizer(steps=100, epoch_steps=1, **changes):
    settings = TrainSettings(0, **{**load_config("configs/roc.py").train, **changes})
    return Optimizer(settings, steps, epoch_steps)


@pytest.mark.parametrize(
    ("settings", "reference"),
    [
        (dict(optimizer="sgd"), lambda x: torch.optim.SGD(x, 0.1, momentum=0.9)),
        (dict(optimizer="sgd", momentum=0.0), lambda x: torch.optim.SGD(x, 0.1)),
        (dict(adam_beta2=0.9, momentum=0.5), lambda x: torch.optim.Adam(x, 0.1, (0.5, 0.9))),
    ],
)
def test_clipped_steps_are_pytorchs(settings, reference):
    ours = optimizer(learning_rate=0.1, schedule="constant", clip_norm=2.0, **settings)
    weights, params = torch.ones(3, requires_grad=True), {"kernel": jnp.ones(3)}
    theirs, state = reference([weights]), ours.init(params)
    for grad in np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32) * 2:
        params, state = ours.update(params, state, {"kernel": grad}, np.linalg.norm(grad), 0.0)
        weights.grad = torch.tensor(grad)
        torch.nn.utils.clip_grad_norm_([weights], 2.0)
        theirs.step()
    np.testing.assert_allclose(params["kernel"], weights.detach(), atol=1e-5)


def test_the_inverse_square_root_is_vaswanis():
    ours = optimizer(schedule="inverse_sqrt", learning_rate=0.005 * 400**-0.5, warmup_steps=400)
    t = np.array([1, 200, 400, 401, 10_000])
    expected = 0.005 * np.minimum(t**-0.5, t * 400**-1.5)
    np.testing.assert_allclose(ours.schedule(t - 1), expected, rtol=1e-5)


def test_the_rate_decays_after_an_epoch_that_is_worse_than_the_three_before():
    ours, params = (
        optimizer(epoch_steps=2, schedule="plateau", learning_rate=1.0),
        {"a": jnp.ones(1)},
    )
    state, rates = ours.init(params), []
    for epoch_loss in (3, 5, 4, 4.5, 5.5, 5.2, 6):
        for loss in (epoch_loss - 1, epoch_loss + 1):
            _, state = ours.update(params, state, params, 1.0, loss)
        rates.append(float(ours.rate(state)))
    assert rates == pytest.approx([1, 1, 1, 1, 0.95, 0.95, 0.95**2])
