"""The graph layer against the paper's equations and against PyTorch Geometric."""

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from shgn_jax.graphs.schema import EDGE_TYPES, edge_name
from shgn_jax.models.hgt import GraphLayer, GraphTransformer
from tests.support import scramble

COUNTS = {"global": 1, "sentence": 3, "word": 5, "knowledge": 2}
KINDS = [kind for kind, count in COUNTS.items() for _ in range(count)]
FIRST = {kind: KINDS.index(kind) for kind in COUNTS}
WIDTH, HEADS, DEPTH = 8, 2, 4
ISOLATED = FIRST["word"]

RNG = np.random.default_rng(0)
NODES = RNG.normal(size=(len(KINDS), WIDTH)).astype(np.float32)
EDGES = [
    (s, t)
    for s in range(len(KINDS))
    for t in range(len(KINDS))
    if (KINDS[s], KINDS[t]) in EDGE_TYPES and ISOLATED not in (s, t) and RNG.random() < 0.8
]


def make_graph(nodes=NODES, edges=EDGES, padding=3):
    types = [EDGE_TYPES.index((KINDS[s], KINDS[t])) for s, t in edges] + [0] * padding
    senders, receivers = np.array(edges + [(0, len(KINDS))] * padding).T
    blocks = {kind: nodes[None, FIRST[kind] : FIRST[kind] + n] for kind, n in COUNTS.items()}
    return jraph.GraphsTuple(
        blocks, np.array([types]), receivers[None], senders[None], None, None, None
    )


def joined(nodes):
    return np.concatenate([nodes[kind][0] for kind in COUNTS])


def params_of(module):
    shapes, rng = (
        jax.eval_shape(module.init, jax.random.key(0), make_graph()),
        np.random.default_rng(1),
    )
    return jax.tree.map(
        lambda x: np.asarray(0.5 * rng.standard_normal(x.shape), np.float32), shapes
    )


def dense(params, x):
    return x @ params["kernel"] + params["bias"]


def layer_by_equations(p, h):
    updated = []
    for t, kind in enumerate(KINDS):
        gathered = np.zeros((HEADS, DEPTH))
        for i in range(HEADS):
            head, scores, messages = slice(i * DEPTH, (i + 1) * DEPTH), [], []
            q = dense(p[f"query_{kind}"], h[t])[head]
            for s in [s for s, target in EDGES if target == t]:
                edge = edge_name(KINDS[s], kind)
                k, v = (dense(p[f"{role}_{KINDS[s]}"], h[s])[head] for role in ("key", "value"))
                scores.append(k @ p[f"attention_{edge}"][i] @ q)
                messages.append(v @ p[f"message_{edge}"][i])
            if scores:
                gathered[i] = softmax(scores) @ np.array(messages)
        updated.append(dense(p[f"output_{kind}"], expit(gathered.ravel())) + h[t])
    return np.array(updated)


@pytest.mark.parametrize("layers", [1, 3])
def test_equations_1_to_9(layers):
    module = GraphTransformer(layers, HEADS)
    variables, h = params_of(module), NODES
    for layer in range(layers):
        h = layer_by_equations(variables["params"][f"layers_{layer}"], h)
    expected = dense(variables["params"]["final"], np.hstack([h, NODES]))
    np.testing.assert_allclose(
        joined(jax.jit(module.apply)(variables, make_graph())), expected, atol=1e-4
    )


def test_the_pyg_form_is_hgtconv():
    from torch_geometric.nn import HGTConv

    from benchmarks.weights import hgt_params

    relations = [(source, "to", target) for source, target in EDGE_TYPES]
    theirs = scramble(HGTConv(WIDTH, WIDTH, (list(COUNTS), relations), HEADS))
    params, indices = hgt_params(theirs), {}
    for number, (source, _, target) in enumerate(relations):
        pairs = [(s, t) for s, t in EDGES if (KINDS[s], KINDS[t]) == (source, target)]
        indices[relations[number]] = torch.tensor(
            np.subtract(pairs, [FIRST[source], FIRST[target]]).T
        )
    graph = make_graph()
    with torch.no_grad():
        expected = theirs({kind: torch.tensor(x[0]) for kind, x in graph.nodes.items()}, indices)
    ours = jax.jit(GraphLayer(HEADS, "pyg").apply)({"params": params}, graph).nodes
    np.testing.assert_allclose(joined(ours), torch.cat([expected[k] for k in COUNTS]), atol=1e-5)


def test_attention_sums_to_one_over_all_incoming_edges():
    layer = GraphLayer(HEADS)
    _, state = layer.apply(params_of(layer), make_graph(), mutable="intermediates")
    sums, receivers = np.zeros((len(KINDS), HEADS)), [t for _, t in EDGES]
    np.add.at(sums, receivers, state["intermediates"]["weights"][0][0, : len(EDGES)])
    assert max(len({KINDS[s] for s, t in EDGES if t == node}) for node in receivers) > 2
    np.testing.assert_allclose(sums[receivers], 1, atol=1e-6)


def test_the_order_of_nodes_and_edges_does_not_matter():
    module = GraphTransformer(2, HEADS)
    apply, variables = jax.jit(module.apply), params_of(module)
    order = np.concatenate([FIRST[kind] + np.roll(np.arange(n), 1) for kind, n in COUNTS.items()])
    place = np.argsort(order)
    reordered = make_graph(NODES[order], [(place[s], place[t]) for s, t in reversed(EDGES)])
    expected = joined(apply(variables, make_graph()))[order]
    np.testing.assert_allclose(joined(apply(variables, reordered)), expected, atol=1e-5)


@pytest.mark.parametrize("form", ["paper", "pyg"])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("edges", [EDGES, []])
def test_isolated_nodes_and_large_scores_give_no_nan(form, dtype, edges):
    module, graph = (
        GraphTransformer(1, HEADS, form, dtype),
        make_graph(100 * NODES.astype(dtype), edges),
    )

    def total(variables):
        return sum(x.astype(jnp.float32).sum() for x in module.apply(variables, graph).values())

    results = jax.jit(jax.value_and_grad(total))(params_of(module))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(results))
