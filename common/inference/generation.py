"""Decodes any number of examples, in batches of one static shape, on every device."""

import functools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Int
from tqdm.auto import tqdm

from common.base.compiling import compiler_options
from common.base.errors import require, require_finite, require_seed
from common.base.runtime import memory_advice
from common.base.sharding import AXIS, Placement, gather
from common.data.batches import Batches, batches_of, own_rows
from common.data.examples import Example, Split
from common.data.features import Collator
from common.data.packing import Grid
from common.nn.decoding import Decoding, Search, SpecialTokens, decode
from common.nn.model import Model
from common.nn.params import Params, replaced, rounded
from common.nn.products import true_float32

log = logging.getLogger("storygen")

# So few stories on a device wait on reading the weights. Padding then costs them little, and a
# compilation as much as ten calls, so their shapes are rounded up to a few that later calls share.
FEW_STORIES = 4
_LEAST_WIDTH = 64
_LEAST_CACHE = 256  # Entries of one story, which its beams share.
_SAMPLE_STRIDE = 100_003  # A prime, above the samples that anyone wants of one story.

Choose = Callable[[int, Int[np.ndarray, "candidates max_new_tokens"]], int]
"""Which candidate to keep for the story at an index."""


@functools.cache
def generation_step(model: Model, special: SpecialTokens, mesh: Mesh) -> Callable[..., Array]:
    """Returns the compiled function that decodes a batch on the devices of `mesh`."""

    @true_float32
    def generate_batch(
        params: Params,
        search: Search,
        seed: Int[Array, ""],
        inputs: Any,
        indices: Int[Array, " stories"],
        sentences: Int[Array, " stories"] | None,
    ) -> Int[Array, "stories*results room"]:
        """Encodes once, then decodes. A story's draws come from the seed and its index."""
        # Once, or XLA would round the weights again for each token.
        params = replaced(params, jax.lax.optimization_barrier(rounded(params, model.dtype)))
        apply = functools.partial(model.apply, {"params": params})
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(seed), indices)
        # No token has this index, so what the model draws is independent of the sampling.
        own_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, np.uint32(2**32 - 1))
        cache: Any = apply(inputs, own_keys, search.beams, method="start")
        step: Any = functools.partial(apply, method="step")
        return decode(step, cache, keys, search, special, sentences)

    # Each device runs a loop of its own, so none waits for another after each token.
    whole, rows = PartitionSpec(), PartitionSpec(AXIS)
    specs = whole, whole, whole, rows, rows, rows
    return jax.jit(
        jax.shard_map(generate_batch, mesh=mesh, in_specs=specs, out_specs=rows, check_vma=False),
        compiler_options=compiler_options(mesh.devices.flat[0].platform),
    )


def generation_batches(
    collator: Collator, split: Split, decoding: Decoding, batch_size: int, devices: int
) -> Batches:
    """Returns batches of one story a row. Inputs of like length go together, to end together."""
    # Each candidate takes the memory of a story, and so counts as one.
    per_device = max(batch_size // decoding.candidates, 1)
    _, *encoded = collator.lengths(split.lengths).values()
    order = np.argsort(np.sum(encoded, axis=0), kind="stable")
    grid = Grid.holding(min(per_device * devices, len(split)), 1, devices)
    # An empty row would ramble on and hold its device up, so the last batch repeats stories.
    order = np.pad(order, (0, -len(order) % grid.rows), mode="edge")
    return Batches(split, collator, batches_of(order, grid.rows), grid)


def generate_tokens(
    collator: Collator,
    params: Params,
    examples: Sequence[Example],
    decoding: Decoding,
    seed: int,
    batch_size: int,
    sentences: Sequence[int] | None = None,
    choose: Choose = lambda story, candidates: 0,
    least_widths: Mapping[str, int] | None = None,
    *,
    prefix: Sequence[int] = (),
    sequences: int = 1,
    input_places: Sequence[int] | None = None,
) -> Int[np.ndarray, "stories*sequences length"]:
    """Returns `sequences` rows for each example, in the order given: `prefix`, then new tokens.

    They are its best beams, or else samples, each chosen from candidates of its own. Draws depend
    on the seed and an example's index, or on its entry in `input_places`.

    A call with few stories pads each input stream to a power of two. `least_widths` holds the
    first of these for the streams that are usually much shorter or longer than a sentence or two.
    """
    require(batch_size > 0, f"batch_size is {batch_size}; it must be above 0")
    require_finite({"batch_size": batch_size})
    require_seed(seed)
    decoding.require_sequences(sequences)
    collator, special = collator.without_labels(), collator.special
    positions, length = collator.model.max_tokens, len(prefix) + decoding.max_new_tokens
    special.require_room(decoding.max_new_tokens, positions, len(prefix))
    if sentences:
        closed = prefix.count(special.separators[0])
        room = (1 + len(special.separators)) * (max(sentences) - closed)
        require(
            room <= decoding.max_new_tokens, f"these events need max_new_tokens of {room} or more"
        )
        require(
            closed < min(sentences),
            f"the prefix has {closed + 1} sentences, but a story is to have only {min(sentences)}",
        )
    search, samples = Search.of(decoding).after(prefix, positions), sequences
    if decoding.num_beams > 1:
        search, samples = replace(search, results=int(sequences)), 1
    # A sample is a row of its own, so that it has its own of whatever a model draws at the start.
    stories = np.arange(len(examples)).repeat(samples)
    draws = _draw_indices(input_places or range(len(examples)), samples)
    placement, split = Placement(), Split.of([examples[story] for story in stories.tolist()])
    generate_batch = generation_step(collator.model, special, placement.mesh)
    batches = generation_batches(collator, split, decoding, batch_size, placement.devices)
    if len(split) <= FEW_STORIES * placement.devices:
        streams = collator.lengths(split.lengths)
        least = [(least_widths or {}).get(stream, _LEAST_WIDTH) for stream in streams]
        batches.shapes = _power_of_two(np.maximum(batches.shapes, least))
        search = _with_spare_room(search, positions - len(special.prefix))
        if sentences is None and special.separators:
            sentences = [0] * len(examples)  # Free, but by the program that can hold them.
    drawn = np.zeros((len(split), search.results, length), np.int32)
    for batch, places, *_ in tqdm(batches, "Writing", unit="batch", leave=None, delay=2):
        own = own_rows(places[:, 0])
        quotas = None if sentences is None else np.array(sentences, np.int32)[stories[own]]
        rows = placement.split_rows((batch["inputs"], draws[own], quotas))
        with memory_advice(_less_memory(len(split), decoding, batch_size)):
            written = gather(generate_batch(params, search, np.uint32(seed), *rows))
        drawn[places[:, 0]] = written[:, :length].reshape(-1, *drawn.shape[1:])
    if decoding.num_beams > 1:
        tokens = drawn.reshape(-1, length)
    else:
        pairs = zip(stories.tolist(), drawn, strict=True)
        tokens = np.array([x[choose(story, x)] for story, x in pairs])
    if cut := int((tokens != special.end).all(axis=1).sum()):
        limit = decoding.max_new_tokens
        log.warning("%d of %d texts were cut off at max_new_tokens, %d", cut, len(tokens), limit)
    return tokens


def _draw_indices(places: Sequence[int], samples: int) -> Int[np.ndarray, " stories*samples"]:
    """Returns the index for each sample's draws, which the size of the call does not change.

    A story's first sample has the story's place. The others are negative, which no place is.
    """
    story, sample = np.repeat(places, samples), np.tile(np.arange(samples), len(places))
    later = -1 - (story * _SAMPLE_STRIDE + sample) % 2**31
    return np.where(sample == 0, story, later).astype(np.int32)


def _less_memory(stories: int, decoding: Decoding, batch_size: int) -> str:
    at_a_time = min(batch_size // decoding.candidates, math.ceil(stories / jax.device_count()))
    if at_a_time > 1:
        return f"lower --batch-size to {at_a_time // 2 * decoding.candidates}"
    if decoding.candidates > 1:
        flag = "--candidates"
    else:
        flag = "--num-beams" if decoding.num_beams > 1 else "--max-new-tokens"
    return f"it writes only one story at a time, so lower {flag}"


def _with_spare_room(search: Search, most: int) -> Search:
    bucket = int(_power_of_two(max(search.room, _LEAST_CACHE // search.beams)))
    return replace(search, room=max(search.room, min(bucket, most)))


def _power_of_two(sizes: Int[Any, "*shape"]) -> Int[np.ndarray, "*shape"]:
    return 2 ** np.ceil(np.log2(sizes)).astype(int)
