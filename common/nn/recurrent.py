"""Recurrent layers over packed rows, with PyTorch's equations."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from common.nn.layers import Dense, Dropout
from common.nn.sequences import same_story
from common.nn.transformer import States
from common.nn.unroll import Matrices, Multiply, multiplier, times, unroll

GLOROT = nn.initializers.glorot_uniform()

Segments = Int[Array, "rows length"]
Vectors = Float[Array, "rows *n width"]
Attend = Callable[[Multiply, Vectors, Any], Vectors]
"""(multiply, the top layer's state, what is given for this position) -> the decoder's output."""
T = TypeVar("T")


class LstmState(NamedTuple):
    hidden: Vectors
    cell: Vectors


Layers = tuple[LstmState, ...]
"""The state of each layer, from the lowest."""


class Gru(nn.Module):
    """One layer, in one direction. Each story starts from zeros."""

    width: int
    reverse: bool = False
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: States, segments: Segments) -> States:
        def uniform(key: Array, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, minval=-1) * self.width**-0.5

        kernel = self.param("hidden_kernel", uniform, (self.width, 3 * self.width))
        bias = self.param("hidden_bias", uniform, (3 * self.width,))
        # The inputs' products need no state, so they are one large one outside the loop.
        inputs = Dense(3 * self.width, dtype=self.dtype, name="input")(x)
        kernels = {"gates": kernel.astype(self.dtype)}
        biases = {"gates": jnp.broadcast_to(bias, inputs.shape)}
        start = jnp.zeros((*segments.shape, self.width))
        states = unroll(_gru_cell, kernels, biases, segments, start, inputs, self.reverse)
        return states.astype(self.dtype)


class BiGru(nn.Module):
    """Returns the last layer's forward and backward states, side by side."""

    width: int
    layers: int
    dropout: float = 0.0
    """Between layers."""
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: States, segments: Segments) -> States:
        for n in range(self.layers):
            forward = Gru(self.width, False, self.dtype, name=f"forward_{n}")
            backward = Gru(self.width, True, self.dtype, name=f"backward_{n}")
            x = Dropout(self.dropout)(x) if n else x
            x = jnp.concatenate([forward(x, segments), backward(x, segments)], axis=-1)
        return x


class Lstm(nn.Module):
    """Stacked layers in one direction. Each has one bias, the sum of PyTorch's two."""

    width: int
    layers: int
    dropout: float = 0.0
    """Between layers."""
    dtype: Any = jnp.float32
    reverse: bool = False

    @nn.compact
    def __call__(self, x: States, segments: Segments, start: Layers | None = None) -> Layers:
        """Returns the states after each position, in float32.

        A segment starts from what `start` holds at its first position, or else from zeros.
        """
        zeros, states = jnp.zeros((*segments.shape, self.width)), []
        for n, first in enumerate(start or [LstmState(zeros, zeros)] * self.layers):
            of_input, of_hidden, bias = _lstm_weights(self, n, x.shape[-1], self.width)
            gates = {"gates": times(Dropout(self.dropout)(x) if n else x, of_input) + bias}
            kernels = {"gates": of_hidden}
            states.append(unroll(_lstm_cell, kernels, gates, segments, first, None, self.reverse))
            x = states[-1].hidden
        return tuple(states)


class BiLstm(nn.Module):
    """Returns each layer's forward and backward states, side by side."""

    width: int
    """Of each direction."""
    layers: int
    dropout: float = 0.0
    """Between layers."""
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: States, segments: Segments) -> Layers:
        states = []
        for n in range(self.layers):
            forward = Lstm(self.width, 1, dtype=self.dtype, name=f"forward_{n}")
            backward = Lstm(self.width, 1, dtype=self.dtype, reverse=True, name=f"backward_{n}")
            x = Dropout(self.dropout)(x) if n else x
            both = forward(x, segments), backward(x, segments)
            states += jax.tree.map(lambda *halves: jnp.concatenate(halves, axis=-1), *both)
            x = states[-1].hidden
        return tuple(states)


def last_states(
    states: T, segments: Segments, wanted: Int[Array, "rows n"], reverse: bool = False
) -> T:
    """Returns, for each wanted segment, the states at its last position, or its first in reverse.

    With a target's segments as `wanted`, this is the `start` of the layers that read the target.
    A segment that the row lacks gets some other states of that row.
    """
    is_own = same_story(wanted, segments)
    places = is_own.argmax(-1) if reverse else segments.shape[1] - 1 - is_own[..., ::-1].argmax(-1)
    return jax.tree.map(lambda x: jnp.take_along_axis(x, places[..., None], axis=1), states)


class DecoderState(NamedTuple):
    layers: Layers
    output: Vectors
    """What attention returned, which joins the next input."""

    @classmethod
    def after(cls, layers: Layers) -> "DecoderState":
        """Returns the state that carries on from an encoder's, with no output yet."""
        return cls(layers, jnp.zeros_like(layers[-1].hidden))


class RecurrentCache(NamedTuple):
    """Each array's first axis is the story. Only `state` differs from beam to beam."""

    state: DecoderState
    memory: Matrices
    given: Any

    def with_room(self, length: int) -> Self:
        return self


class AttentionDecoder(nn.Module):
    """Stacked LSTMs with input feeding: attention's output joins the next input (Luong et al.).

    `attend` multiplies once by each of the `kernels`, which all rows share, and of `memory`, which
    has a matrix for each row. It returns vectors of this `width`, and closes over no traced array.
    """

    width: int
    layers: int
    attend: Attend
    dtype: Any = jnp.float32

    def __call__(
        self,
        x: States,
        segments: Segments,
        start: DecoderState,
        kernels: Matrices,
        memory: Matrices,
        given: Any,
    ) -> DecoderState:
        """Returns the state after each position. `start` and `given` have a value for each."""
        matrices, gates = self._prepare(x, kernels | memory)
        return unroll(self._cell(), matrices, gates, segments, start, given)

    def step(
        self,
        x: Float[Array, "stories beams inputs"],
        parents: Int[Array, "stories beams"],
        kernels: Matrices,
        cache: RecurrentCache,
    ) -> RecurrentCache:
        """Returns the cache after `x`, in beams that continue their parents' past."""
        past = jax.tree.map(lambda x: jnp.take_along_axis(x, parents[..., None], 1), cache.state)
        multiply = multiplier(*self._prepare(x, kernels | cache.memory))
        return cache._replace(state=self._cell()(multiply, past, cache.given))

    @nn.compact
    def _prepare(self, x: States, others: Matrices) -> tuple[Matrices, dict[str, Array]]:
        """Returns all matrices of the loop, and what the gates get from outside it."""
        matrices, gates = {name: x.astype(self.dtype) for name, x in others.items()}, {}
        for n in range(self.layers):
            words = 0 if n else x.shape[-1]
            of_input, of_hidden, bias = _lstm_weights(self, n, words + self.width, self.width)
            matrices[f"gates_{n}"] = jnp.concatenate([of_input[words:], of_hidden])
            biases = jnp.broadcast_to(bias, (*x.shape[:-1], len(bias)))
            gates[f"gates_{n}"] = biases if n else times(x, of_input[:words]) + biases
        return matrices, gates

    @nn.nowrap
    def _cell(self) -> Callable[[Multiply, DecoderState, Any], DecoderState]:
        attend = self.attend

        def cell(multiply: Multiply, state: DecoderState, given: Any) -> DecoderState:
            x, layers = state.output, []
            for n, own in enumerate(state.layers):
                gates = multiply(f"gates_{n}", jnp.concatenate([x, own.hidden], axis=-1))
                layers.append(_gated(gates, own))
                x = layers[-1].hidden
            return DecoderState(tuple(layers), attend(multiply, x, given))

        return cell


def dot_attention(
    multiply: Multiply, name: str, query: Vectors, mask: Bool[Array, "rows *n keys"]
) -> Vectors:
    """Returns the mean of the named `attention_memory`'s values, weighted by their keys' scores."""
    # Finite, so that a query with nothing to attend to gives no NaN.
    scores = jnp.where(mask, multiply(f"{name}_keys", query), -1e30)
    return multiply(f"{name}_values", jax.nn.softmax(scores))


def attention_memory(name: str, keys: States, values: States) -> Matrices:
    """Returns the keys and values as the matrices that `dot_attention` reads."""
    return {f"{name}_keys": keys.mT, f"{name}_values": values}


def _lstm_weights(module: Any, layer: int, inputs: int, width: int) -> tuple[Array, Array, Array]:
    """Returns a layer's kernels for its input and its state, in the module's type, and its bias."""

    def remembering(key: Array) -> Array:
        return jnp.repeat(jnp.array([0.0, 1.0, 0.0, 0.0]), width)  # The forget gate starts open.

    return (
        module.param(f"input_kernel_{layer}", GLOROT, (inputs, 4 * width)).astype(module.dtype),
        module.param(f"hidden_kernel_{layer}", GLOROT, (width, 4 * width)).astype(module.dtype),
        module.param(f"bias_{layer}", remembering),
    )


def _gru_cell(multiply: Multiply, state: Vectors, inputs: Array) -> Vectors:
    x_reset, x_update, x_new = jnp.split(inputs, 3, axis=-1)
    h_reset, h_update, h_new = jnp.split(multiply("gates", state), 3, axis=-1)
    reset, update = jax.nn.sigmoid(x_reset + h_reset), jax.nn.sigmoid(x_update + h_update)
    return (1 - update) * jnp.tanh(x_new + reset * h_new) + update * state


def _lstm_cell(multiply: Multiply, state: LstmState, _: None) -> LstmState:
    return _gated(multiply("gates", state.hidden), state)


def _gated(gates: Float[Array, "rows *n gates"], state: LstmState) -> LstmState:
    admit, keep, new, show = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(keep) * state.cell + jax.nn.sigmoid(admit) * jnp.tanh(new)
    return LstmState(jax.nn.sigmoid(show) * jnp.tanh(cell), cell)
