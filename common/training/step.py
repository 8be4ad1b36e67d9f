"""One step of training: a pure function, and the three ways to run it on many devices."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Array, Float, Int, PRNGKeyArray

from common.base.compiling import compiler_options
from common.base.sharding import AXIS, Placement, abstract
from common.data.features import Collator
from common.data.rows import look_up
from common.nn.losses import Term, Terms, combine
from common.nn.model import Batch, Model, Step, loss_terms
from common.nn.params import Params, parameter_shapes, replaced, rounded
from common.nn.products import true_float32
from common.nn.vocabulary import smoothed_labels
from common.training.optimizer import Optimizer
from common.training.settings import TrainSettings

TrainState = dict[str, Any]
"""`params`; `optimizer`, such as Adam's `count`, `mu` and `nu`; and `rounded`.

`rounded` has the large matrices in the compute type, by path. The update writes them while it has
the weights at hand, so that the next step need not read those again to round them.
"""
Metrics = dict[str, Float[Array, ""]]

_MOST_TABLE_BYTES = 2**31
NOT_FINITE_ADVICE = "train again in another --workdir, with a lower train.learning_rate"


def gradients(
    model: Model,
    params: Params,
    batch: Batch,
    step: Step,
    key: PRNGKeyArray,
    accumulation: int = 1,
    sum_devices: Callable[[Any], Any] = lambda tree: tree,
    frozen: Mapping[str, Array] | None = None,
) -> tuple[Params, Terms]:
    """Returns the gradient of the whole batch's loss, computed in `accumulation` parts.

    `frozen` has, by path, the weights that `params` lacks. Their gradient is not computed.
    """

    def completed(params: Params) -> Params:
        return replaced(params, dict(frozen or {}))

    # Only the sizes of these terms are used, so the compiler drops the model's pass.
    whole = loss_terms(model, completed(params), batch, step) if accumulation > 1 else None

    @functools.partial(jax.grad, has_aux=True)
    def of_part(params: Params, part: Batch, key: PRNGKeyArray) -> tuple[Array, Terms]:
        terms = loss_terms(model, completed(params), part, step, key)
        sizes = sum_devices({name: term.size for name, term in (whole or terms).items()})
        shares = {name: Term(term.total, sizes[name]) for name, term in terms.items()}
        return combine(shares, model.loss_weights(step)), terms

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
    """The compiled update of the collator's model, for a stage of `steps` steps."""

    collator: Collator
    settings: TrainSettings
    steps: int
    placement: Placement
    epoch_steps: int = 1
    new_parameters: frozenset[str] = frozenset()

    @property
    def model(self) -> Model:
        return self.collator.model

    @property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.settings, self.steps, self.epoch_steps, self.new_parameters)

    @true_float32
    def update(
        self, state: TrainState, batch: Batch, step: Int[Array, ""], table: Array | None
    ) -> tuple[TrainState, Metrics]:
        """Returns the next state and the step's metrics. This is the pure function to compile."""
        batch = look_up(batch, table)
        key = jax.random.fold_in(jax.random.key(self.settings.seed), step)
        compute = functools.partial(gradients, accumulation=self.settings.accumulation)
        if self.placement.mode == "pmap":  # Where `batch` is one device's rows, and not all.
            key = jax.random.fold_in(key, jax.lax.axis_index(AXIS))
            compute = functools.partial(compute, sum_devices=lambda x: jax.lax.psum(x, AXIS))
        # In float32 for the gradient's sake only: XLA drops the two casts.
        widened = {path: x.astype(jnp.float32) for path, x in state["rounded"].items()}
        params, frozen = self.optimizer.split(replaced(state["params"], widened))
        with smoothed_labels(self.settings.label_smoothing):
            grads, terms = compute(self.model, params, batch, step, key, frozen=frozen)
        metrics = {
            "loss": combine(terms, self.model.loss_weights(step)),
            "grad_norm": _norm(grads),
            **{name: term.mean for name, term in terms.items()},
        }
        params, moments = self.optimizer.update(
            state["params"], state["optimizer"], grads, metrics["grad_norm"], metrics["loss"]
        )
        return self.completed({"params": params, "optimizer": moments}), metrics

    def place(self, batch: Batch) -> Batch:
        """Returns this host's rows of a batch on their devices, without waiting for the copy."""
        if self.placement.mode != "pmap":
            return self.placement.split_rows(batch)
        own = Placement(devices=self.placement.mesh.local_devices)
        by_device = jax.tree.map(lambda x: x.reshape(own.devices, -1, *x.shape[1:]), batch)
        return jax.device_put(by_device, own.rows)

    def __call__(self, state: TrainState, batch: Batch, step: int) -> tuple[TrainState, Metrics]:
        """Returns the next state and metrics for a batch from `place`. `state` is donated."""
        placement, results = self.placement, self.program(state, batch, np.int32(step), self.table)
        if placement.mode != "pmap":
            return results
        # `pmap` hands each host arrays of its own, which a checkpoint cannot take.
        return multihost_utils.host_local_array_to_global_array(
            results, placement.mesh, placement.replicated.spec
        )

    @functools.cached_property
    def rates(self) -> Callable[[Any], Metrics]:
        """From the optimiser's state to the next step's learning rates, without waiting."""
        return jax.jit(self.optimizer.rates)

    @property
    def has_table(self) -> bool:
        """Whether the devices keep the table, so that batches need only point into it."""
        return self.collator.table is not None and self.collator.table.nbytes <= _MOST_TABLE_BYTES

    @functools.cached_property
    def table(self) -> Array | None:
        return self.placement.replicate(self.collator.table) if self.has_table else None

    @functools.cached_property
    def program(self) -> Any:
        placement, state = self.placement, self.placement.of_state(self.abstract_state)
        if placement.mode == "pmap":
            axes: Any = {"in_axes": (None, 0, None, None), "out_axes": None}
            devices = list(placement.mesh.devices)
            return jax.pmap(self.update, AXIS, devices=devices, donate_argnums=0, **axes)
        return jax.jit(
            self.update,
            in_shardings=(state, placement.rows, placement.replicated, placement.replicated),
            out_shardings=(state, placement.replicated),
            donate_argnums=0,
            compiler_options=compiler_options(placement.platform),
        )

    @functools.cached_property
    def abstract_state(self) -> TrainState:
        def of(params: Params) -> TrainState:
            return self.completed({"params": params, "optimizer": self.optimizer.init(params)})

        shapes = jax.eval_shape(of, parameter_shapes(self.model))
        return abstract(shapes, self.placement.of_state(shapes))

    def initial_state(self, params: Params) -> TrainState:
        """Returns the state on the devices, with these parameters and a fresh optimiser.

        It goes array by array, as a program for the whole state would take seconds to compile.
        """

        def placed(x: Any, like: Any) -> Array:
            own = np.array(x, like.dtype)  # A CPU would share the memory, and the step uses it up.
            return jax.make_array_from_callback(like.shape, like.sharding, own.__getitem__)

        def zeros(like: Any) -> Array:
            return jnp.zeros(like.shape, like.dtype, device=like.sharding)

        wanted = self.abstract_state
        params = jax.tree.map(placed, params, wanted["params"])
        return self.completed(
            {"params": params, "optimizer": jax.tree.map(zeros, wanted["optimizer"])}
        )

    def completed(self, state: TrainState) -> TrainState:
        """Returns the whole state, from its `stored` parts."""
        return {**state, "rounded": rounded(state["params"], self.model.dtype)}


def stored(state: TrainState) -> TrainState:
    """Returns the parts of the state that a checkpoint holds."""
    return {part: state[part] for part in ("params", "optimizer")}


def _norm(grads: Params) -> Float[Array, ""]:
    """Returns the global norm in one kernel a matrix and none a vector; Optax takes up to two."""
    squares = [jnp.square(x) for x in jax.tree.leaves(grads)]
    return jnp.sqrt(jnp.hstack([x.sum(tuple(range(1, x.ndim))) for x in squares]).sum())
