"""How likely a model finds given texts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tqdm.auto import tqdm

from common.base.compiling import program
from common.base.errors import require
from common.base.runtime import memory_advice
from common.base.sharding import Placement, gather
from common.data.batches import Batches
from common.data.examples import Example, Split
from common.data.features import Collator
from common.data.packing import Grid
from common.nn.model import Batch, Model
from common.nn.params import Params
from common.nn.products import true_float32
from common.scoring.perplexity import spelling_cost
from common.text.tokenizer import Tokenizer

_STORIES_PER_ROW = 4
# Scoring holds the logits of all of a story's tokens, and decoding those of one.
_SHARE_OF_BATCH = 1 / 4


class StoryLosses(NamedTuple):
    """Each story's negative log-likelihood, and the number of tokens that it is summed over."""

    words: Float[np.ndarray, "stories 2"]
    with_separators: Float[np.ndarray, "stories 2"]


def story_losses(
    collator: Collator, params: Params, examples: Sequence[Example], batch_size: int
) -> StoryLosses:
    """Returns the loss of each example's target, in the order given."""
    require(0 < batch_size < math.inf, f"batch_size is {batch_size}; it must be above 0")
    placement, sums = Placement(), np.zeros((len(examples), 2, 2))
    batches = scoring_batches(collator.without_labels(), examples, batch_size)
    with memory_advice(_less_memory(len(examples), batch_size)):
        for batch, places, *_ in tqdm(batches, "Scoring", leave=False, delay=2):
            static = collator.model, places.shape[1]
            in_slots = gather(_slot_sums(*static, params, placement.split_rows(batch)))
            sums[places[places >= 0]] = in_slots[places >= 0]
    return StoryLosses(sums[:, 0], sums[:, 1])


def text_likelihoods(
    losses: StoryLosses, texts: Sequence[str], tokenizer: Tokenizer
) -> list[float]:
    """Returns the log-likelihood of each text in the corpus' form, as `ppl_per_word` counts it."""
    spelling = [sum(map(spelling_cost, tokenizer.unknown_words(text))) for text in texts]
    return (-losses.with_separators[:, 0] - spelling).tolist()


def scoring_batches(collator: Collator, examples: Sequence[Example], batch_size: int) -> Batches:
    """Returns the examples as packed batches that need about as much memory as decoding does."""
    devices = jax.device_count()
    stories = min(math.ceil(batch_size * _SHARE_OF_BATCH) * devices, len(examples))
    grid = Grid.holding(stories, _STORIES_PER_ROW, devices)
    return Batches.one_pass(Split.of(examples), collator, grid)


def _less_memory(stories: int, batch_size: int) -> str:
    at_a_time = math.ceil(min(batch_size * _SHARE_OF_BATCH, stories / jax.device_count()))
    if at_a_time == 1:
        return "it scores only one story at a time, so these need a device with more memory"
    return f"lower --batch-size to {int(at_a_time // 2 / _SHARE_OF_BATCH)}"


@program(0, 1)
@true_float32
def _slot_sums(
    model: Model, slots: int, params: Params, batch: Batch
) -> Float[Array, "rows slots 2 2"]:
    tokens, _, scored, words = batch["target"]
    losses = model.bind({"params": params}).target_losses(batch["inputs"], batch["target"])
    in_slot = scored[:, None] & (tokens.segments[:, None] == jnp.arange(1, slots + 1)[:, None])
    counted = jnp.stack([in_slot & words[:, None], in_slot], axis=2)
    return jnp.stack([(losses[:, None, None] * counted).sum(-1), counted.sum(-1)], axis=-1)
