"""One step of training: a pure function, and the three ways to run it on many devices."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import multihost_utils
from jaxtyping import Array, Float, Int, PRNGKeyArray

from common.data.batches import Batch
from common.nn.losses import Term, Terms, combine
from common.nn.params import Params, parameter_shapes
from common.sharding import AXIS, Placement, abstract
from common.training.settings import TrainSettings
from common.training.task import Task

State = dict[str, Any]
"""`params`, and `optimizer` with Adam's `count`, `mu` and `nu`."""
Metrics = dict[str, Float[Array, ""]]

NOT_FINITE_ADVICE = "train again in another --workdir, with a lower train.learning_rate"


def learning_rate(settings: TrainSettings, steps: int) -> optax.Schedule:
    """A linear rise, then a linear fall that reaches zero just after the stage's last step."""
    warmup = min(settings.warmup_steps, steps - 1)

    def schedule(step: Any) -> Array:
        rise, fall = (step + 1) / (warmup + 1), (steps - step) / (steps - warmup)
        return settings.learning_rate * jnp.minimum(rise, fall)

    return schedule


def gradients(
    task: Task,
    params: Params,
    batch: Batch,
    key: PRNGKeyArray,
    accumulation: int = 1,
    sum_devices: Callable[[Any], Any] = lambda tree: tree,
) -> tuple[Params, Terms]:
    """The gradient of the whole batch's loss, computed in `accumulation` parts."""
    # Only the weights of these terms are used, so the compiler drops the model's pass.
    whole = task.terms(params, batch, None) if accumulation > 1 else None

    @functools.partial(jax.grad, has_aux=True)
    def of_part(params: Params, part: Batch, key: PRNGKeyArray) -> tuple[Array, Terms]:
        terms = task.terms(params, part, key)
        weights = sum_devices({name: term.weight for name, term in (whole or terms).items()})
        shares = {name: Term(term.total, weights[name]) for name, term in terms.items()}
        return combine(shares, task.coefficients), terms

    def add_part(sums: Any, inputs: tuple[Batch, PRNGKeyArray]) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, sums, of_part(params, *inputs)), None

    if accumulation == 1:
        return sum_devices(of_part(params, batch, key))
    # A part takes every n-th row, so that each row stays on its device.
    parts = jax.tree.map(lambda x: x.reshape(-1, accumulation, *x.shape[1:]).swapaxes(0, 1), batch)
    zeros = jax.tree.map(jnp.zeros_like, (params, whole))
    sums, _ = jax.lax.scan(add_part, zeros, (parts, jax.random.split(key, accumulation)))
    return sum_devices(sums)


@dataclass(frozen=True, eq=False)
class TrainStep:
    task: Task
    settings: TrainSettings
    steps: int
    placement: Placement

    def update(self, state: State, batch: Batch, step: Int[Array, ""]) -> tuple[State, Metrics]:
        key = jax.random.fold_in(jax.random.key(self.settings.seed), step)
        compute = functools.partial(gradients, accumulation=self.settings.accumulation)
        if self.placement.mode == "pmap":  # Where `batch` is one device's rows, and not all.
            key = jax.random.fold_in(key, jax.lax.axis_index(AXIS))
            compute = functools.partial(compute, sum_devices=lambda x: jax.lax.psum(x, AXIS))
        grads, terms = compute(self.task, state["params"], batch, key)
        metrics = {
            "loss": combine(terms, self.task.coefficients),
            "grad_norm": optax.tree.norm(grads),
            **{name: term.mean for name, term in terms.items()},
        }
        return self._descend(state, grads), metrics

    def __call__(self, state: State, batch: Batch, step: int) -> tuple[State, Metrics]:
        """Updates with this host's rows of the batch, and uses `state` up."""
        placement = self.placement
        if placement.mode != "pmap":
            return self.program(state, placement.split_rows(batch), np.int32(step))
        devices = len(placement.mesh.local_devices)
        by_device = jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), batch)
        results = self.program(state, by_device, np.int32(step))
        # `pmap` hands each host arrays of its own, which a checkpoint cannot take.
        return multihost_utils.host_local_array_to_global_array(
            results, placement.mesh, placement.replicated.spec
        )

    @functools.cached_property
    def program(self) -> Any:
        placement, state = self.placement, self.placement.of_state(self.abstract_state)
        if placement.mode == "pmap":
            axes: Any = {"in_axes": (None, 0, None), "out_axes": None}
            devices = list(placement.mesh.devices)
            return jax.pmap(self.update, AXIS, devices=devices, donate_argnums=0, **axes)
        return jax.jit(
            self.update,
            in_shardings=(state, placement.rows, placement.replicated),
            out_shardings=(state, placement.replicated),
            donate_argnums=0,
        )

    @functools.cached_property
    def abstract_state(self) -> State:
        shapes = jax.eval_shape(self._with_optimizer, parameter_shapes(self.task.model))
        return abstract(shapes, self.placement.of_state(shapes))

    def initial_state(self, params: Params) -> State:
        shardings = self.placement.of_state(self.abstract_state)
        return jax.jit(self._with_optimizer, out_shardings=shardings)(params)

    def _with_optimizer(self, params: Params) -> State:
        return {"params": params, "optimizer": optax.scale_by_adam().init(params)}

    def _descend(self, state: State, grads: Params) -> State:
        """Not an `optax.chain`, whose state would tie checkpoints to the order of its links."""
        settings, moments = self.settings, state["optimizer"]
        rate = learning_rate(settings, self.steps)(moments.count)
        clipped, _ = optax.clip_by_global_norm(settings.clip_norm).update(grads, optax.EmptyState())
        direction, moments = optax.scale_by_adam(eps=settings.adam_epsilon).update(clipped, moments)
        params = optax.tree.add_scale(state["params"], -rate, direction)
        return {"params": params, "optimizer": moments}
