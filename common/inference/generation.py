"""Decodes any number of examples, in batches of one static shape."""

import functools
import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Int
from tqdm.auto import tqdm

from common.data.examples import Example, Split
from common.data.loader import Loader, batches_of
from common.data.packing import Grid
from common.errors import require, require_seed
from common.nn.decoding import Decoding, SpecialTokens, decode
from common.nn.params import Params
from common.nn.seq2seq import Seq2Seq
from common.training.task import Task

log = logging.getLogger("storygen")

DEFAULT_BATCH_SIZE = 64


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def generate_batch(
    model: Seq2Seq,
    decoding: Decoding,
    special: SpecialTokens,
    params: Params,
    inputs: Any,
    indices: Int[Array, " stories"],
    seed: Int[Array, ""],
    sentences: Int[Array, " stories"] | None = None,
) -> Int[Array, "stories max_new_tokens"]:
    """Encodes once, then decodes in one loop. A story's draws come from the seed and its index."""
    apply = functools.partial(model.apply, {"params": params})
    length, limit = special.length(decoding), len(params["decoder"]["positions"])
    require(length <= limit, f"max_new_tokens is more than the model's {limit} positions allow")
    cache, *memory = apply(inputs, decoding.num_beams, length, method="start")

    def step(ids: Array, index: Array, cache: Any) -> Any:
        return apply(ids, index, cache, *memory, method="step")

    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(seed), indices)
    return decode(step, cache, keys, decoding, special, sentences)


def generate_tokens(
    task: Task,
    params: Params,
    examples: Sequence[Example],
    decoding: Decoding,
    special: SpecialTokens,
    seed: int,
    batch_size: int,
    sentences: Sequence[int] | None = None,
) -> Int[np.ndarray, "stories max_new_tokens"]:
    """A row of tokens for each example, in the order given."""
    require(batch_size > 0, f"batch_size is {batch_size}; it must be above 0")
    require_seed(seed)
    if sentences:
        room = 2 * max(sentences)
        require(
            room <= decoding.max_new_tokens, f"these events need max_new_tokens of {room} or more"
        )
    split = Split.of(examples)
    # A batch runs until its longest story ends, so stories with inputs of like length go together.
    _, *encoded = task.lengths(split.lengths).values()
    order = np.argsort(np.sum(encoded, axis=0), kind="stable")
    grid = Grid(min(batch_size, len(split)), slots=1)
    loader = Loader(split, task, batches_of(order, grid.rows), grid)
    tokens = np.zeros((len(split), decoding.max_new_tokens), np.int32)
    for loaded in tqdm(loader.iterate(), "Writing", len(loader), unit="batch", delay=2):
        indices = loaded.places[:, 0]
        # An empty row would ramble on and hold the batch up, so it repeats a real one.
        real = np.where(indices < 0, indices.argmax(), np.arange(grid.rows))
        inputs, indices = jax.tree.map(lambda x: x[real], (loaded.batch["inputs"], indices))  # noqa: B023
        quota = None if sentences is None else np.asarray(sentences)[indices]
        tokens[indices] = generate_batch(
            task.model, decoding, special, params, inputs, indices, np.uint32(seed), quota
        )
    if cut := int((tokens != special.end).all(axis=1).sum()):
        limit = decoding.max_new_tokens
        log.warning("%d of %d texts were cut off at max_new_tokens, %d", cut, len(tokens), limit)
    return tokens
