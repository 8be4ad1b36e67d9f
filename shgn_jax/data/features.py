"""What an ending model can read: the context's tokens, its graph, and the auxiliary labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Int

from common.data.examples import Lengths, ranges
from common.data.features import Labels, Text
from common.data.rows import Rows, TableRows

CONTEXT, SENTIMENT, CLUES = Text("context"), Labels("sentiment"), Labels("clues", stream="word")

# Beside the examples and their table, the graphs' folder holds a `GraphReader` and these.
TEXTS, GLOVE = "texts.json", "glove.npy"
UNKNOWN, FIRST_WORD = 1, 2  # The BiLSTM's word numbers.


class Slots:
    """The number of the story in each slot of a row, as in `segments`, and 0 for an empty slot."""

    reads = ()

    def lengths(self, stored: Lengths) -> Lengths:
        return {}

    def lay_out(self, rows: Rows) -> Int[np.ndarray, "rows slots"]:
        return np.where(rows.places < 0, 0, np.arange(1, rows.places.shape[1] + 1, dtype=np.int32))

    def placeholder(self) -> Any:
        return jnp.ones((1, 1), jnp.int32)


SLOTS = Slots()


class Graphs(NamedTuple):
    """The graphs of each row's stories as one padded graph, in the layout of `hgt`."""

    graph: jraph.GraphsTuple
    segments: dict[str, Int[Any, "rows _nodes"]]
    """For each type, the story of each node."""


@dataclass(frozen=True)
class StoryGraphs:
    """The stories' `Graphs`. Each node is a row of the table: a vector, or else word numbers."""

    reads = ("edges",)

    node_types: tuple[str, ...]
    vector_width: int | None

    def lengths(self, stored: Lengths) -> Lengths:
        return {name: stored[name] for name in (*self.node_types, "edges") if name != "global"}

    def lay_out(self, rows: Rows) -> Graphs:
        widths = {**rows.widths, "global": rows.places.shape[1]}
        return _pack(rows, {kind: widths[kind] for kind in self.node_types}, widths["edges"])

    def placeholder(self) -> Graphs:
        zero = jnp.zeros((1, 1), jnp.int32)
        node = jnp.zeros((1, 1, self.vector_width)) if self.vector_width else zero[..., None]
        nodes, segments = (dict.fromkeys(self.node_types, x) for x in (node, zero + 1))
        return Graphs(jraph.GraphsTuple(nodes, zero, zero, zero, None, zero, zero), segments)


def _pack(rows: Rows, node_widths: Mapping[str, int], edge_width: int) -> Graphs:
    nodes, segments, starts, counts, node_count = {}, {}, [], [], 0
    for kind, width in node_widths.items():
        texts = rows.feature(kind)
        stream = rows.stream(texts, width)
        nodes[kind], segments[kind] = TableRows(stream.lay_out(texts.values)), stream.segments
        starts.append(node_count + stream.starts.ravel())
        counts.append(texts.lengths)
        node_count += width

    # A story numbers its nodes type by type. These are their places in its row, story by story.
    places = ranges(np.ravel(starts, "F"), np.ravel(counts, "F")).astype(np.int32)
    sizes, edges = np.sum(counts, axis=0), rows.feature("edges")
    firsts = np.repeat(np.cumsum(sizes) - sizes, edges.lengths)
    stream = rows.stream(edges, edge_width)
    senders, receivers = (
        stream.lay_out(places[firsts + rows.feature(end).values])
        for end in ("senders", "receivers")
    )
    receivers[~stream.real] = node_count
    graph = jraph.GraphsTuple(
        nodes=nodes,
        edges=stream.lay_out(edges.values),
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.full((len(senders), 1), node_count, np.int32),
        n_edge=np.full((len(senders), 1), edge_width, np.int32),
    )
    return Graphs(graph, segments)
