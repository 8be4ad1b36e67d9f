"""The heterogeneous graph transformer (Hu et al. 2020). Equation numbers are the SHGN paper's.

A batch is a `GraphsTuple` with one padded graph in each row, so no edge crosses devices. Its
`nodes` hold a block for each type, numbered through the blocks in the order of `NODE_TYPES`; its
`edges` hold indices into `EDGE_TYPES`. Padding edges lead to one more node, past the last block.
"""

import itertools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float, Int

from common.nn.layers import Dense
from common.nn.transformer import ACTIVATIONS, States
from shgn_jax.graphs.schema import EDGE_TYPES, edge_name, present

Nodes = dict[str, Float[Array, "rows _nodes width"]]

FORMS = ("paper", "pyg")


class GraphLayer(nn.Module):
    heads: int
    form: str = "paper"
    """`pyg` adds what PyTorch Geometric's `HGTConv` has: scaling, a prior, GELU and a gate."""
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
        nodes: Nodes = graph.nodes
        kinds = present(nodes)
        sizes = [nodes[kind].shape[1] for kind in kinds]
        first = dict(zip(kinds, itertools.accumulate([0, *sizes]), strict=False))
        keys = self._project("key", nodes)  # Equation 3.
        queries = self._project("query", nodes)  # Equation 4.
        values = self._project("value", nodes)

        # An edge type's matrices act once on each source node. Edges then look the results up.
        edge_keys, messages, shifts, filled = [], [], [0] * len(EDGE_TYPES), 0
        for number, (source, target) in enumerate(EDGE_TYPES):
            if source in nodes and target in nodes:
                name = edge_name(source, target)
                edge_key = self._relate(f"attention_{name}", keys[source])
                edge_keys.append(self._scaled(name, edge_key))
                messages.append(self._relate(f"message_{name}", values[source]))  # 5 and 6.
                shifts[number], filled = filled - first[source], filled + nodes[source].shape[1]

        gathered, weights = jax.vmap(_attend)(
            jnp.concatenate([queries[kind] for kind in kinds], axis=1),
            jnp.concatenate(edge_keys, axis=1),
            jnp.concatenate(messages, axis=1),
            graph.senders + jnp.array(shifts)[graph.edges],
            graph.receivers,
        )
        self.sow("intermediates", "weights", weights)

        updated = {}
        for kind, size in zip(kinds, sizes, strict=True):
            own = gathered[:, first[kind] : first[kind] + size].reshape(nodes[kind].shape)
            updated[kind] = self._update(kind, nodes[kind], own)
        return graph._replace(nodes=updated)

    def _project(self, role: str, nodes: Nodes) -> dict[str, Float[Array, "rows _n heads depth"]]:
        """Returns the nodes split into heads, after a dense layer for each type of node."""
        projected = {
            kind: Dense(x.shape[-1], dtype=self.dtype, name=f"{role}_{kind}")(x)
            for kind, x in nodes.items()
        }
        return jax.tree.map(lambda x: x.reshape(*x.shape[:2], self.heads, -1), projected)

    def _relate(self, name: str, x: Float[Array, "rows n heads depth"]) -> Array:
        depth = x.shape[-1]
        matrices = self.param(name, nn.initializers.normal(depth**-0.5), (self.heads, depth, depth))
        return jnp.einsum("rnhd,hde->rnhe", x, matrices.astype(self.dtype))

    def _scaled(self, name: str, keys: Float[Array, "rows n heads depth"]) -> Array:
        if self.form == "paper":
            return keys
        prior = self.param(f"prior_{name}", nn.initializers.ones, (self.heads,))
        return keys * prior[:, None] * keys.shape[-1] ** -0.5

    def _update(self, kind: str, before: States, gathered: States) -> States:
        output = Dense(before.shape[-1], dtype=self.dtype, name=f"output_{kind}")
        if self.form == "paper":
            return output(jax.nn.sigmoid(gathered)) + before  # Equation 8.
        gate = jax.nn.sigmoid(self.param(f"skip_{kind}", nn.initializers.ones, ()))
        return gate * output(ACTIVATIONS["gelu"](gathered)) + (1 - gate) * before


def _attend(
    queries: Float[Array, "nodes heads depth"],
    keys: Float[Array, "sources heads depth"],
    messages: Float[Array, "sources heads depth"],
    sources: Int[Array, " edges"],
    receivers: Int[Array, " edges"],
) -> tuple[Float[Array, "nodes+1 heads depth"], Float[Array, "edges heads"]]:
    """Returns each node's weighted sum of its messages, in float32, and the weights."""

    def at(x: Array, index: Array) -> Array:
        return jnp.take(x, index, axis=0, mode="clip").astype(jnp.float32)

    segments = len(queries) + 1
    scores = (at(keys, sources) * at(queries, receivers)).sum(-1)  # Equation 2.
    weights = jraph.segment_softmax(scores, receivers, segments)  # Equation 1.
    weighted = weights[..., None] * at(messages, sources)
    return jraph.segment_sum(weighted, receivers, segments), weights  # Equation 7.


class GraphTransformer(nn.Module):
    """Takes a graph with first node vectors, and returns each type's final ones."""

    layers: int
    heads: int
    form: str = "paper"
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple) -> Nodes:
        initial: Nodes = graph.nodes
        for layer in range(self.layers):
            graph = GraphLayer(self.heads, self.form, self.dtype, name=f"layers_{layer}")(graph)
        width = initial["sentence"].shape[-1]
        final = Dense(width, dtype=self.dtype, name="final")
        return {  # Equation 9.
            kind: final(jnp.concatenate([graph.nodes[kind], initial[kind]], axis=-1))
            for kind in initial
        }
