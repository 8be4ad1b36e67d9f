import jax
import numpy as np
import pytest
import torch

from common.base.errors import UserError
from common.nn.vocabulary import Vocabulary, smoothed_labels
from tests.support import assert_trees_close


@pytest.mark.parametrize("centred", [False, True])
def test_the_gradient_is_pytorchs_and_the_value_is_not_smoothed(centred):
    rng, labels = np.random.default_rng(0), np.array([0, 4, 4])
    shapes = {"states": (3, 2), "embedding": (128, 2), "bias": (128,)}
    arrays = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}

    def loss(x):
        params = {"embedding": x["embedding"], "bias": x["bias"]}
        vocabulary = Vocabulary(5, 2, centred=centred).bind({"params": params})
        return vocabulary.losses(x["states"], labels).mean()

    with smoothed_labels(0.3):
        value, gradient = jax.jit(jax.value_and_grad(loss))(arrays)
    theirs = {name: torch.tensor(x, requires_grad=True) for name, x in arrays.items()}
    logits = (theirs["states"] @ theirs["embedding"].T + theirs["bias"])[:, :5]
    cross_entropy = torch.nn.functional.cross_entropy
    cross_entropy(logits, torch.tensor(labels), label_smoothing=0.3).backward()
    assert_trees_close(gradient, {name: x.grad.numpy() for name, x in theirs.items()})
    assert value == pytest.approx(cross_entropy(logits, torch.tensor(labels)).item(), rel=1e-5)


def test_it_is_refused_where_no_loss_would_take_it():
    with pytest.raises(UserError, match="would have no effect"), smoothed_labels(0.1):
        pass
