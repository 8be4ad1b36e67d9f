from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax.traverse_util import flatten_dict, unflatten_dict

from common.base.config import load_config
from common.base.errors import UserError
from common.training.optimizer import Optimizer, require_freezable
from common.training.settings import TrainSettings
from tests.support import assert_trees_close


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


def test_decay_freezing_and_a_second_rate_are_adamws_with_groups():
    ours = optimizer(
        learning_rate=0.1, new_learning_rate=0.3, weight_decay=0.2, freeze="en*r, x/", clip_norm=2.0
    )
    ours = replace(ours, steps=4, new_parameters=frozenset({"new/kernel"}))
    groups = {
        "old/kernel": ((2, 2), {}),
        "new/kernel": ((2, 2), {"lr": 0.3}),
        "old/gamma": ((2,), {"weight_decay": 0}),
        "heads/hidden_bias": ((2, 2), {"weight_decay": 0}),
        "stacked/scale": ((2, 2), {"weight_decay": 0}),
    }
    weights = {path: torch.ones(shape, requires_grad=True) for path, (shape, _) in groups.items()}
    theirs = torch.optim.AdamW(
        [{"params": [weights[path]], **own} for path, (_, own) in groups.items()],
        lr=0.1,
        weight_decay=0.2,
    )
    schedule = torch.optim.lr_scheduler.LinearLR(theirs, 1.0, 0.0, total_iters=4)
    flat = {path: jnp.ones(x.shape) for path, x in weights.items()}
    params = unflatten_dict(flat | {"encoder/kernel": jnp.ones((2, 2))}, sep="/")
    state, rng = ours.init(params), np.random.default_rng(0)
    for _ in range(3):
        rates = ours.rates(state)
        assert list(map(float, rates.values())) == pytest.approx(schedule.get_last_lr()[:2])
        grads = {path: rng.standard_normal(x.shape, np.float32) for path, x in flat.items()}
        for path, x in weights.items():
            x.grad = torch.tensor(grads[path])
        norm = float(torch.nn.utils.clip_grad_norm_(weights.values(), 2.0))
        params, state = ours.update(params, state, unflatten_dict(grads, sep="/"), norm, 0.0)
        theirs.step()
        schedule.step()
    found = flatten_dict(params, sep="/")
    assert (found.pop("encoder/kernel") == 1).all() and "encoder" not in state.mu
    assert_trees_close(found, {path: x.detach().numpy() for path, x in weights.items()})


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["coder"], "coder matches no parameter; the model has decoder, encoder, fusion$"),
        (["encoder/layer_0/x"], "the model has encoder/layers_0, encoder/norm$"),
        (["fusion", "*coder"], "nothing to train in the stage first"),
    ],
)
def test_what_cannot_be_frozen(patterns, message):
    first = ["encoder/layers_0/kernel", "encoder/norm/scale", "decoder/kernel"]
    with pytest.raises(UserError, match=message):
        require_freezable(patterns, {"first": first, "second": [*first, "fusion/kernel"]})
