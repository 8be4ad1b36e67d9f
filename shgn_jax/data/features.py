"""Joins the graphs of each row's stories into one padded graph, in the layout of `hgt`."""

from collections.abc import Mapping

import jraph
import numpy as np
from jaxtyping import Int

from common.data.examples import ranges
from common.data.rows import Rows, TableRows


def pack_graphs(
    rows: Rows, node_widths: Mapping[str, int], edge_width: int
) -> tuple[jraph.GraphsTuple, dict[str, Int[np.ndarray, "rows _nodes"]]]:
    """Returns the graphs, whose nodes are rows of the feature table, and each node's story."""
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
    return graph, segments
