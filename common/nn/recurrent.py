"""Recurrent layers over packed rows, with PyTorch's equations. Each story starts from zeros."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from common.nn.layers import Dense, Dropout
from common.nn.products import product, transposed_product
from common.nn.transformer import States

Gates = Float[Array, "length rows gates"]
Hidden = Float[Array, "length rows width"]
Kernel = Float[Array, "width gates"]
Continues = Bool[Array, "length rows 1"]


class Gru(nn.Module):
    """One layer, in one direction."""

    width: int
    reverse: bool = False
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: States, segments: Int[Array, "rows length"]) -> States:
        def uniform(key: Array, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, minval=-1) * self.width**-0.5

        kernel = self.param("hidden_kernel", uniform, (self.width, 3 * self.width))
        bias = self.param("hidden_bias", uniform, (3 * self.width,))
        # The inputs' products need no state, so they are one large one outside the loop.
        inputs = Dense(3 * self.width, dtype=self.dtype, name="input")(x).swapaxes(0, 1)
        earlier = jnp.roll(segments, -1 if self.reverse else 1, axis=1)
        continues, biases = (segments == earlier).T[..., None], jnp.broadcast_to(bias, inputs.shape)
        states = _scan(self.reverse, kernel.astype(self.dtype), inputs, biases, continues)
        return states.swapaxes(0, 1)


class BiGru(nn.Module):
    """Returns the last layer's forward and backward states, side by side."""

    width: int
    layers: int
    dropout: float = 0.0
    """Between layers."""
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: States, segments: Int[Array, "rows length"]) -> States:
        for n in range(self.layers):
            forward = Gru(self.width, False, self.dtype, name=f"forward_{n}")
            backward = Gru(self.width, True, self.dtype, name=f"backward_{n}")
            x = Dropout(self.dropout)(x) if n else x
            x = jnp.concatenate([forward(x, segments), backward(x, segments)], axis=-1)
        return x


def _run(
    reverse: bool, kernel: Kernel, inputs: Gates, biases: Gates, continues: Continues
) -> tuple[Hidden, Hidden]:
    """Returns the state after each position, and the state that it read."""

    def cell(state: Array, position: tuple[Array, Array, Array]) -> tuple[Array, Any]:
        own, bias, goes_on = position
        state = jnp.where(goes_on, state, 0)
        read = state.astype(kernel.dtype)
        x_reset, x_update, x_new = jnp.split(own, 3, axis=-1)
        h_reset, h_update, h_new = jnp.split(product(read, kernel) + bias, 3, axis=-1)
        reset, update = jax.nn.sigmoid(x_reset + h_reset), jax.nn.sigmoid(x_update + h_update)
        state = (1 - update) * jnp.tanh(x_new + reset * h_new) + update * state
        return state, (state.astype(kernel.dtype), read)

    start = jnp.zeros((inputs.shape[1], len(kernel)), jnp.float32)
    return jax.lax.scan(cell, start, (inputs, biases, continues), reverse=reverse)[1]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _scan(
    reverse: bool, kernel: Kernel, inputs: Gates, biases: Gates, continues: Continues
) -> Hidden:
    """The kernel's gradient is one product after the loop, and not a sum rewritten at each step."""
    return _run(reverse, kernel, inputs, biases, continues)[0]


def _forward(
    reverse: bool, kernel: Kernel, inputs: Gates, biases: Gates, continues: Continues
) -> tuple[Hidden, Any]:
    run = functools.partial(_run, reverse, kernel, continues=continues)
    states, pull_back, read = jax.vjp(run, inputs, biases, has_aux=True)
    return states, (pull_back, read)


def _backward(_: bool, kept: Any, errors: Hidden) -> tuple[Kernel, Gates, Gates, None]:
    pull_back, read = kept
    of_inputs, of_biases = pull_back(errors)
    # Rows first, which is how they are split over devices.
    a, b = (x.swapaxes(0, 1).reshape(-1, x.shape[-1]).astype(read.dtype) for x in (read, of_biases))
    return transposed_product(a, b, read.dtype), of_inputs, of_biases, None


_scan.defvjp(_forward, _backward)
