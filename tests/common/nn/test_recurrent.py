import jax
import numpy as np
import torch

from common.nn.recurrent import BiGru
from tests.support import assert_trees_close

SEGMENTS = np.array([[1, 1, 1, 2, 3, 3, 0], [1, 1, 1, 1, 1, 2, 2]])


def as_ours(tensors):
    return {
        f"{direction}_{layer}": {
            "input": {"kernel": own["weight_ih"].T, "bias": own["bias_ih"]},
            "hidden_kernel": own["weight_hh"].T,
            "hidden_bias": own["bias_hh"],
        }
        for layer in range(3)
        for direction, end in (("forward", f"_l{layer}"), ("backward", f"_l{layer}_reverse"))
        for own in [{name.removesuffix(end): x.detach().numpy() for name, x in tensors.items()}]
    }


def test_packed_stories_get_the_states_and_gradients_that_pytorch_gives_each_alone():
    torch.manual_seed(0)
    theirs = torch.nn.GRU(5, 4, num_layers=3, bidirectional=True)
    x, weights = torch.randn(2, 7, 5, requires_grad=True), torch.randn(2, 7, 8)
    expected = torch.zeros(2, 7, 8)
    for row, segments in enumerate(SEGMENTS):
        for story in set(segments) - {0}:
            expected[row, segments == story] = theirs(x[row, segments == story])[0]
    (expected * weights).sum().backward()

    def loss(params, x):
        states = BiGru(4, 3).apply({"params": params}, x, SEGMENTS) * (SEGMENTS > 0)[..., None]
        return (states * weights.numpy()).sum(), states

    params = dict(theirs.named_parameters())
    grads, states = jax.jit(jax.grad(loss, (0, 1), has_aux=True))(
        as_ours(params), x.detach().numpy()
    )
    np.testing.assert_allclose(states, expected.detach(), atol=1e-6)
    assert_trees_close(grads, (as_ours({n: p.grad for n, p in params.items()}), x.grad.numpy()))
