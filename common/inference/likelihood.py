"""How likely a model finds given texts."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tqdm.auto import tqdm

from common.data.examples import Example, Split
from common.data.loader import Batch, Loader, batches_of
from common.data.packing import Grid
from common.nn.losses import cross_entropy
from common.nn.params import Params
from common.training.task import Task
from common.training.validation import validate

_STORIES_PER_ROW = 4


def likelihood(
    task: Task, params: Params, examples: Sequence[Example], batch_size: int
) -> dict[str, float]:
    """The loss, its terms and the perplexity, over all the examples."""
    return validate(task, params, _one_pass(task, examples, batch_size))


def story_losses(
    task: Task, params: Params, examples: Sequence[Example], batch_size: int
) -> Float[np.ndarray, " stories"]:
    """Each example's negative log-likelihood per token."""
    loader, losses = _one_pass(task, examples, batch_size), np.zeros(len(examples))
    for batch, places, *_ in tqdm(loader.iterate(), "Scoring", len(loader), leave=False, delay=2):
        in_slots = np.asarray(_slot_losses(task.model, places.shape[1], params, batch))
        losses[places[places >= 0]] = in_slots[places >= 0]
    return losses


def _one_pass(task: Task, examples: Sequence[Example], batch_size: int) -> Loader:
    size = min(batch_size, len(examples))
    batches = batches_of(np.arange(len(examples)), size)
    return Loader(Split.of(examples), task, batches, Grid.holding(size, _STORIES_PER_ROW))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _slot_losses(
    model: nn.Module, slots: int, params: Params, batch: Batch
) -> Float[Array, "rows slots"]:
    tokens, labels, scored = batch["target"]
    losses = cross_entropy(model.apply({"params": params}, batch["inputs"], tokens), labels)
    in_slot = scored[..., None] & (tokens.segments[..., None] == jnp.arange(1, slots + 1))
    return (losses[..., None] * in_slot).sum(1) / jnp.maximum(in_slot.sum(1), 1)
