"""How likely a model finds given texts."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tqdm.auto import tqdm

from common.data.batches import Batch, Batches
from common.data.examples import Example, Split
from common.data.packing import Grid
from common.nn.params import Params
from common.nn.seq2seq import Seq2Seq
from common.sharding import Placement, gather
from common.training.task import Task
from common.training.validation import validate

_STORIES_PER_ROW = 4
# Scoring holds the logits of all of a story's tokens, and decoding those of one.
_SHARE_OF_BATCH = 1 / 4


def likelihood(
    task: Task, params: Params, examples: Sequence[Example], batch_size: int
) -> dict[str, float]:
    """The loss, its terms and the perplexity, over all the examples."""
    return validate(task, params, _one_pass(task, examples, batch_size))


def story_losses(
    task: Task, params: Params, examples: Sequence[Example], batch_size: int
) -> Float[np.ndarray, " stories"]:
    """Each example's negative log-likelihood per token."""
    placement, losses = Placement(), np.zeros(len(examples))
    batches = _one_pass(task, examples, batch_size)
    for batch, places, *_ in tqdm(batches, "Scoring", leave=False, delay=2):
        in_slots = _slot_losses(task.model, places.shape[1], params, placement.split_rows(batch))
        losses[places[places >= 0]] = gather(in_slots)[places >= 0]
    return losses


def _one_pass(task: Task, examples: Sequence[Example], batch_size: int) -> Batches:
    devices = jax.device_count()
    stories = min(math.ceil(batch_size * _SHARE_OF_BATCH) * devices, len(examples))
    grid = Grid.holding(stories, _STORIES_PER_ROW, devices)
    return Batches.one_pass(Split.of(examples), task, grid)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _slot_losses(
    model: Seq2Seq, slots: int, params: Params, batch: Batch
) -> Float[Array, "rows slots"]:
    tokens, labels, scored = batch["target"]
    bound = model.bind({"params": params})
    losses = bound.losses(bound.decode(bound.encode(batch["inputs"]), tokens), labels)
    in_slot = scored[..., None] & (tokens.segments[..., None] == jnp.arange(1, slots + 1))
    return (losses[..., None] * in_slot).sum(1) / jnp.maximum(in_slot.sum(1), 1)
