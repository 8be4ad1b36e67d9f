"""The optimisers, the schedules of their learning rate, and which weights get what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict, path_aware_map, unflatten_dict
from jaxtyping import Array, Float, Int

from common.base.errors import UserError, require
from common.nn.params import Params, replaced
from common.training.settings import TrainSettings

_PLATEAU_EPOCHS, _PLATEAU_DECAY = 3, 0.95  # As in IE+MSA's code.
# A bias or a norm's scale is a vector, unless it has an axis for heads or for stacked layers.
_BIAS_OR_SCALE = re.compile(r"(^|_)(bias(es)?|scale)(_|$)")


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
    new_parameters: frozenset[str] = frozenset()
    """The paths of the weights that have `train.new_learning_rate`."""

    def split(self, params: Params) -> tuple[Params, dict[str, Array]]:
        """Returns the tree of the weights to train, and by path those that are frozen."""
        flat, patterns = flatten_dict(params, sep="/"), self.settings.frozen_patterns
        frozen = {path: x for path, x in flat.items() if _matches(path, patterns)}
        trained = {path: x for path, x in flat.items() if path not in frozen}
        return unflatten_dict(trained, sep="/"), frozen

    def init(self, params: Params) -> Any:
        """Returns the first state, which is all zeros. A frozen weight has none."""
        moments: Any = optax.scale_by_adam().init(self.split(params)[0])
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

    def rates(self, state: Any) -> dict[str, Array]:
        """Returns the next update's learning rates, under their names in the log."""
        rates = {"learning_rate": self.rate(state)}
        if self.settings.new_learning_rate:
            rates["new_learning_rate"] = self._new_ratio * rates["learning_rate"]
        return rates

    def update(
        self, params: Params, state: Any, grads: Params, norm: Array, loss: Array
    ) -> tuple[Params, Any]:
        """Returns the parameters and the state after one step.

        `grads` has only the weights that are not frozen, and `norm` is its norm.
        """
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
        (trained, frozen), directions = self.split(params), flatten_dict(direction)

        def change(path: tuple[Any, ...], weight: Array) -> Array:
            own = directions[path]
            if settings.weight_decay and weight.ndim > 1 and not _BIAS_OR_SCALE.search(path[-1]):
                own += settings.weight_decay * weight
            return self._new_ratio * own if "/".join(path) in self.new_parameters else own

        trained = optax.tree.add_scale(trained, -self.rate(state), path_aware_map(change, trained))
        if isinstance(state, Plateau):
            moments = self._watched(state, moments, loss)
        return replaced(trained, frozen), moments

    @property
    def _new_ratio(self) -> float:
        settings = self.settings
        return (settings.new_learning_rate or settings.learning_rate) / settings.learning_rate

    def _watched(self, state: Plateau, moments: Any, loss: Array) -> Plateau:
        """The rate decays when an epoch's loss exceeds that of each of the few before it."""
        sums = state.sums.at[0].add(loss)
        epochs, into_epoch = jnp.divmod(moments.count, self.epoch_steps)
        is_worse = (into_epoch == 0) & (epochs > _PLATEAU_EPOCHS) & (sums[0] > sums[1:].max())
        sums = jnp.where(into_epoch == 0, jnp.roll(sums, 1).at[0].set(0), sums)
        return Plateau(moments, state.decays + is_worse, sums)


def require_freezable(patterns: Sequence[str], stages: Mapping[str, Sequence[str]]) -> None:
    """Refuses patterns that match nothing, or all of a stage. `stages` has each one's paths."""
    paths = {path for own in stages.values() for path in own}
    for pattern in patterns:
        if any(_matches(path, [pattern]) for path in paths):
            continue
        # The choices at the depth where the pattern goes astray.
        parts = pattern.split("/")[:-1]
        while parts and not any(_matches(path, ["/".join(parts)]) for path in paths):
            parts.pop()
        near = [path for path in paths if not parts or _matches(path, ["/".join(parts)])]
        known = sorted({"/".join(path.split("/")[: len(parts) + 1]) for path in near})
        raise UserError(
            f"train.freeze: {pattern} matches no parameter; the model has {', '.join(known)}"
        )
    for name, own in stages.items():
        is_all_frozen = all(_matches(path, patterns) for path in own)
        require(not is_all_frozen, f"train.freeze leaves nothing to train in the stage {name}")


def _matches(path: str, patterns: Sequence[str]) -> bool:
    """Returns whether a pattern names the parameter, or a module that holds it."""
    return any(fnmatchcase(path, x) or fnmatchcase(path, f"{x}/*") for x in patterns)
