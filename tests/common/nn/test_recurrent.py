import jax
import numpy as np
import torch

from common.nn.recurrent import BiGru, BiLstm, Lstm, last_states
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


def test_an_lstm_carries_on_from_each_storys_last_states_as_pytorchs_does():
    later = np.array([[1, 2, 2, 3, 0], [1, 1, 1, 1, 1]])  # The second row has no border.
    torch.manual_seed(0)
    first, second = torch.nn.LSTM(5, 2, 2, bidirectional=True), torch.nn.LSTM(3, 4, 2)
    x, y, weights = torch.randn(2, 7, 5), torch.randn(2, 5, 3), torch.randn(2, 5, 4)
    expected = torch.zeros(2, 5, 4)
    for row, segments in enumerate(later):
        for story in set(segments) - {0}:
            ends = first(x[row, SEGMENTS[row] == story])[1]
            start = tuple(state.reshape(2, 4) for state in ends)
            expected[row, segments == story] = second(y[row, segments == story], start)[0]
    (expected * weights).sum().backward()

    def layer(lstm, end, number, read):
        return {
            f"input_kernel_{number}": read(getattr(lstm, f"weight_ih_{end}")).T,
            f"hidden_kernel_{number}": read(getattr(lstm, f"weight_hh_{end}")).T,
            f"bias_{number}": read(
                getattr(lstm, f"bias_ih_{end}"), getattr(lstm, f"bias_hh_{end}")
            ),
        }

    def both(read):
        ends = {"forward": "", "backward": "_reverse"}
        return (
            {f"{k}_{n}": layer(first, f"l{n}{ends[k]}", 0, read) for k in ends for n in (0, 1)},
            layer(second, "l0", 0, read) | layer(second, "l1", 1, read),
        )

    def loss(params):
        states = BiLstm(2, 2).apply({"params": params[0]}, x.numpy(), SEGMENTS)
        ends = (last_states(states, SEGMENTS, later, reverse) for reverse in (False, True))
        start = jax.tree.map(lambda a, b: a.at[..., 2:].set(b[..., 2:]), *ends)
        top = Lstm(4, 2).apply({"params": params[1]}, y.numpy(), later, start)[-1]
        outputs = top.hidden * (later > 0)[..., None]
        return (outputs * weights.numpy()).sum(), outputs

    grads, found = jax.jit(jax.grad(loss, has_aux=True))(both(lambda *x: sum(x).detach().numpy()))
    np.testing.assert_allclose(found, expected.detach(), atol=1e-6)
    assert_trees_close(grads, both(lambda x, *_: x.grad.numpy()))
