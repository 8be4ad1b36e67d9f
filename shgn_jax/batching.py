"""Joins the graphs of each row's stories into one padded graph, in the layout of `hgt`."""

from collections.abc import Mapping, Sequence

import jraph
import numpy as np
from jaxtyping import Int

from common.data.examples import Example, lay_out, segments_of


def pack_graphs(
    rows: Sequence[Sequence[Example]],
    node_widths: Mapping[str, int],
    edge_width: int,
    table: np.ndarray,
) -> tuple[jraph.GraphsTuple, dict[str, Int[np.ndarray, "rows _nodes"]]]:
    """The graphs, with each node's features from `table`, and each node's story."""
    nodes, segments = {}, {}
    for kind, width in node_widths.items():
        indices = [[story[kind] for story in row] for row in rows]
        nodes[kind], segments[kind] = table[lay_out(indices, width)], segments_of(indices, width)

    all_segments = np.hstack(list(segments.values()))
    node_count = all_segments.shape[1]
    senders, receivers = [], []
    for row, row_segments in zip(rows, all_segments, strict=True):
        # Both number nodes type by type, so a story's n-th node is the row's n-th in its segment.
        places = [np.flatnonzero(row_segments == slot + 1) for slot in range(len(row))]
        senders.append([at[story["senders"]] for at, story in zip(places, row, strict=True)])
        receivers.append([at[story["receivers"]] for at, story in zip(places, row, strict=True)])
    real = segments_of(senders, edge_width) > 0
    graph = jraph.GraphsTuple(
        nodes=nodes,
        edges=lay_out([[story["edges"] for story in row] for row in rows], edge_width),
        senders=lay_out(senders, edge_width),
        receivers=np.where(real, lay_out(receivers, edge_width), node_count),
        globals=None,
        n_node=np.full((len(rows), 1), node_count, np.int32),
        n_edge=np.full((len(rows), 1), edge_width, np.int32),
    )
    return graph, segments
