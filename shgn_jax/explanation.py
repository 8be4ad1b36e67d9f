"""What the model made of a story: its auxiliary predictions, and where its decoder looked."""

import itertools
from collections.abc import Sequence
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from common.base.compiling import program
from common.base.sharding import Placement, gather
from common.data.batches import Batches
from common.data.examples import Example, Split
from common.data.features import Collator
from common.data.packing import Grid
from common.nn.model import Batch
from common.nn.params import Params
from common.nn.products import true_float32
from shgn_jax.graphs.schema import SENTIMENTS
from shgn_jax.graphs.story_graph import StoryGraph
from shgn_jax.models.shgn import Shgn

_CONCEPTS_SHOWN = 5


def explain(
    collator: Collator,
    params: Params,
    examples: Sequence[Example],
    graphs: Sequence[StoryGraph],
    batch_size: int,
) -> list[dict[str, Any]]:
    """Explains examples whose targets are the model's own endings. A missing head gives None."""
    model, placement, explanations = cast(Shgn, collator.model), Placement(), {}
    grid = Grid.holding(min(batch_size * placement.devices, len(examples)), 1, placement.devices)
    for packed in Batches.one_pass(Split.of(examples), collator.without_labels(), grid):
        found = gather(_inspect(model, params, placement.split_rows(packed.batch)))
        for row, index in enumerate(packed.places[:, 0]):
            if index >= 0:
                own = {name: values[row] for name, values in found.items()}
                explanations[index] = _describe(graphs[index], own)
    return [explanations[index] for index in range(len(examples))]


@program(0)
@true_float32
def _inspect(model: Shgn, params: Params, batch: Batch) -> dict[str, Array]:
    bound = model.bind({"params": params}, mutable="intermediates")
    inputs, target = batch["inputs"], batch["target"]
    nodes, found = bound.read_graph(inputs), {}
    if model.config.sentiment_weight:
        found["sentiment"] = bound.sentiment(nodes["sentence"], slots=1)[:, 0]
    if model.config.clue_weight:
        found["clues"] = bound.clues(nodes["word"])
    if "knowledge" in nodes:
        bound.decode(bound.memory(nodes, inputs.get("context")), target.tokens)
        layers = bound.variables["intermediates"]["decoder"].values()
        weights = jnp.stack([layer["cross_attention"]["weights"][0] for layer in layers])
        attention = weights.mean((0, 2)).mean(1, where=target.scored[..., None])
        # Knowledge nodes are the last of the nodes, and any text follows them.
        start = sum(n.segments.shape[1] for kind, n in nodes.items() if kind != "knowledge")
        found["attention"] = attention[:, start:]
    return found


def _describe(graph: StoryGraph, found: dict[str, np.ndarray]) -> dict[str, Any]:
    sentiment = SENTIMENTS[found["sentiment"].argmax()] if "sentiment" in found else None
    clues = None
    if "clues" in found:
        clues = list(itertools.compress(graph.words, found["clues"] > 0))
    attended = zip(graph.concepts, found.get("attention", ()), strict=False)
    ranked = sorted(attended, key=lambda pair: -pair[1])[:_CONCEPTS_SHOWN]
    concepts = {concept: round(float(share), 4) for concept, share in ranked}
    return {"sentiment": sentiment, "clue_words": clues, "concepts": concepts}
