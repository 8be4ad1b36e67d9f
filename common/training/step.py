"""One step of training, as a pure function."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from common.data.loader import Batch
from common.nn.losses import Term, Terms, combine
from common.nn.params import Params
from common.training.settings import TrainSettings
from common.training.task import Task

State = dict[str, Any]
"""`params` and `optimizer`."""
Metrics = dict[str, Float[Array, ""]]


def learning_rate(settings: TrainSettings, steps: int) -> optax.Schedule:
    """A linear rise, then a linear fall that reaches zero just after the stage's last step."""
    warmup = min(settings.warmup_steps, steps - 1)

    def schedule(step: Any) -> Array:
        rise, fall = (step + 1) / (warmup + 1), (steps - step) / (steps - warmup)
        return settings.learning_rate * jnp.minimum(rise, fall)

    return schedule


def make_optimizer(settings: TrainSettings, steps: int) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(settings.clip_norm),
        optax.adam(learning_rate(settings, steps), eps=settings.adam_epsilon),
    )


def gradients(
    task: Task, params: Params, batch: Batch, key: PRNGKeyArray, accumulation: int = 1
) -> tuple[Params, Terms]:
    """The gradient of the whole batch's loss, computed in `accumulation` parts."""

    def of_part(part: Batch, key: PRNGKeyArray, whole: Terms | None) -> tuple[Params, Terms]:
        def loss(params: Params) -> tuple[Array, Terms]:
            terms = task.terms(params, part, key)
            shares = {n: Term(terms[n].total, (whole or terms)[n].weight) for n in terms}
            return combine(shares, task.coefficients), terms

        return jax.grad(loss, has_aux=True)(params)

    if accumulation == 1:
        return of_part(batch, key, None)

    # Only the weights of these terms are used, so the compiler drops the model's pass.
    whole = task.terms(params, batch, None)

    def add_part(sums: Any, inputs: tuple[Batch, PRNGKeyArray]) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, sums, of_part(*inputs, whole)), None

    # A part takes every n-th row, so that each row stays on its device.
    parts = jax.tree.map(lambda x: x.reshape(-1, accumulation, *x.shape[1:]).swapaxes(0, 1), batch)
    zeros = jax.tree.map(jnp.zeros_like, (params, whole))
    return jax.lax.scan(add_part, zeros, (parts, jax.random.split(key, accumulation)))[0]


def make_step(
    task: Task, optimizer: optax.GradientTransformation, accumulation: int, seed: int
) -> Callable[[State, Batch, Int[Array, ""]], tuple[State, Metrics]]:
    def train_step(state: State, batch: Batch, step: Int[Array, ""]) -> tuple[State, Metrics]:
        key = jax.random.fold_in(jax.random.key(seed), step)
        grads, terms = gradients(task, state["params"], batch, key, accumulation)
        updates, optimizer_state = optimizer.update(grads, state["optimizer"])
        params = optax.apply_updates(state["params"], updates)
        metrics = {
            "loss": combine(terms, task.coefficients),
            "grad_norm": optax.tree.norm(grads),
            **{name: term.mean for name, term in terms.items()},
        }
        return {"params": params, "optimizer": optimizer_state}, metrics

    return train_step
