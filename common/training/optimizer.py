"""The optimisers and the schedules of their learning rate."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from common.nn.params import Params
from common.training.settings import TrainSettings

_PLATEAU_EPOCHS, _PLATEAU_DECAY = 3, 0.95  # As in IE+MSA's code.


class Momentum(NamedTuple):
    count: Int[Array, ""]  # type: ignore[assignment]  # Adam's state has this name.
    trace: Params


class Plateau(NamedTuple):
    """The optimiser's own state, and what `train.schedule=plateau` remembers of the losses."""

    moments: Any
    decays: Float[Array, ""]
    sums: Float[Array, " epochs"]
    """Of the losses of this epoch so far, and of those before it."""


@dataclass(frozen=True)
class Optimizer:
    """Not an `optax.chain`, whose state would tie checkpoints to the order of its links."""

    settings: TrainSettings
    steps: int
    """Of the stage."""
    epoch_steps: int = 1

    def init(self, params: Params) -> Any:
        """Returns the first state, which is all zeros."""
        moments: Any = optax.scale_by_adam().init(params)
        if self.settings.optimizer == "sgd":
            moments = Momentum(moments.count, moments.mu)
        if self.settings.schedule == "plateau":
            return Plateau(moments, jnp.zeros(()), jnp.zeros(1 + _PLATEAU_EPOCHS))
        return moments

    def schedule(self, done: Any) -> Array:
        """Returns the rate after `done` steps: a linear rise, and then what the schedule says."""
        settings, warmup = self.settings, self.settings.warmup_steps
        if settings.schedule == "inverse_sqrt":  # Vaswani et al. 2017, with the peak as the rate.
            ratio = (done + 1) / max(warmup, 1)
            return settings.learning_rate * jnp.minimum(ratio, ratio**-0.5)
        warmup = min(warmup, self.steps - 1)
        # Linear decay reaches zero just after the stage's last step.
        fall = (self.steps - done) / (self.steps - warmup) if settings.schedule == "linear" else 1
        return settings.learning_rate * jnp.minimum((done + 1) / (warmup + 1), fall)

    def rate(self, state: Any) -> Array:
        """Returns the learning rate of the next update."""
        if isinstance(state, Plateau):
            return self.rate(state.moments) * _PLATEAU_DECAY**state.decays
        return self.schedule(state.count)

    def update(
        self, params: Params, state: Any, grads: Params, norm: Array, loss: Array
    ) -> tuple[Params, Any]:
        """Returns the parameters and the state after one step. `norm` is that of `grads`."""
        settings, moments = self.settings, state.moments if isinstance(state, Plateau) else state
        grads = optax.tree.scale(settings.clip_norm / jnp.maximum(norm, settings.clip_norm), grads)
        if settings.optimizer == "sgd":
            direction = optax.tree.add_scale(grads, settings.momentum, moments.trace)
            moments = Momentum(moments.count + 1, direction)
        else:
            adam = optax.scale_by_adam(
                settings.momentum, settings.adam_beta2, settings.adam_epsilon
            )
            direction, moments = adam.update(grads, moments)
        params = optax.tree.add_scale(params, -self.rate(state), direction)
        return params, self._watched(state, moments, loss) if isinstance(
            state, Plateau
        ) else moments

    def _watched(self, state: Plateau, moments: Any, loss: Array) -> Plateau:
        """The rate decays when an epoch's loss exceeds that of each of the few before it."""
        sums = state.sums.at[0].add(loss)
        epochs, into_epoch = jnp.divmod(moments.count, self.epoch_steps)
        is_worse = (into_epoch == 0) & (epochs > _PLATEAU_EPOCHS) & (sums[0] > sums[1:].max())
        sums = jnp.where(into_epoch == 0, jnp.roll(sums, 1).at[0].set(0), sums)
        return Plateau(moments, state.decays + is_worse, sums)
