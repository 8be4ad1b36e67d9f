"""MGCN-DP (Huang et al. 2021): graph convolutions over dependency trees, level by level.

A level's graph has its sentence's words, and a summary node for each level before it. A row of
stories is one padded graph, so no edge crosses devices.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Bool, Float, Int

from common.base.errors import require
from common.data.features import Feature, Labels, Text
from common.nn.layers import Dense, Dropout
from common.nn.sequences import Encoded, Tokens, concatenate, same_story
from common.nn.transformer import States
from shgn_jax.data.arcs import HEADS, LEVELS, WORDS
from shgn_jax.data.features import SLOTS
from shgn_jax.models.transformer import StackConfig, Transformer

SUBLAYERS = 5

Ends = Int[Array, "rows edges"]


@dataclass(frozen=True)
class MgcnDpConfig(StackConfig):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.width >= SUBLAYERS,
            f"model.width is {self.width}; it must be at least {SUBLAYERS}, for as many sublayers",
        )


class MgcnDp(Transformer):
    """The Transformer's decoder, which attends to the nodes of the last level."""

    config: MgcnDpConfig

    @property
    def inputs(self) -> Mapping[str, Feature]:
        features: dict[str, Feature] = {"slots": SLOTS}
        for words, heads in zip(WORDS, HEADS, strict=True):
            features |= {words: Text(words), heads: Labels(heads, stream=words)}
        return features

    @property
    def output_width(self) -> int:
        return self.config.mlp_width

    def setup(self) -> None:
        super().setup()
        config = self.config
        self.levels = [GraphConvolution(config.dropout, self.dtype) for _ in range(LEVELS)]
        self.summaries = [Summary(config.mlp_width, self.dtype) for _ in range(LEVELS - 1)]
        self.widening = Dense(self.output_width, dtype=self.dtype)

    def encode(self, inputs: Mapping[str, Any]) -> Encoded:
        summaries: list[Encoded] = []
        for level, convolve in enumerate(self.levels):
            words, heads = inputs[WORDS[level]], inputs[HEADS[level]]
            states, segments = concatenate(
                Encoded(self.embed(words.ids), words.segments), *summaries
            )
            edges = _edges(words, heads, [summary.segments for summary in summaries])
            nodes = Encoded(convolve(states, *edges), segments)
            if level < LEVELS - 1:
                summaries.append(self.summaries[level](nodes, inputs["slots"]))
        return nodes

    def read_out(self, states: States) -> States:
        return self.widening(states)


def _edges(
    words: Tokens, heads: Int[Array, "rows words"], summaries: Sequence[Int[Array, "rows slots"]]
) -> tuple[Ends, Ends]:
    """Returns the senders and receivers among the words and, after them, each level's summaries.

    Each node is joined to itself, and a word to its head and to its story's summaries. An edge that
    is only padding leads to one more node, past the last.
    """
    (rows, count), is_word = heads.shape, words.segments > 0
    places = jnp.broadcast_to(jnp.arange(count), heads.shape)
    links: list[tuple[Ends, Bool[Array, "rows words"]]] = [
        (places - words.positions + heads, is_word & (heads != words.positions))
    ]
    slots = jnp.maximum(words.segments - 1, 0)
    for segments in summaries:
        links.append((count + slots, is_word & (jnp.take_along_axis(segments, slots, axis=1) > 0)))
        count += segments.shape[1]
    loops = jnp.broadcast_to(jnp.arange(count), (rows, count))
    senders, receivers = [loops], [loops]
    for others, is_real in links:
        senders += [places, others]
        receivers += [jnp.where(is_real, others, count), jnp.where(is_real, places, count)]
    return jnp.concatenate(senders, axis=1), jnp.concatenate(receivers, axis=1)


class GraphConvolution(nn.Module):
    """Densely connected sublayers: each reads the nodes and the results of all before it."""

    dropout: float
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, nodes: States, senders: Ends, receivers: Ends) -> States:
        """Returns the new state of each node."""
        width, results = nodes.shape[-1], list[States]()
        for number in range(SUBLAYERS):
            share = (width + number) // SUBLAYERS  # These add up to the width.
            project = _NormedDense(share, self.dtype, name=f"sublayer_{number}")
            messages = project(jnp.concatenate([nodes, *results], axis=-1))
            queries = Dense(share, dtype=self.dtype, name=f"query_{number}")(messages)
            gathered = _gather(queries, messages, senders, receivers).astype(self.dtype)
            results.append(Dropout(self.dropout)(jax.nn.relu(gathered)))
        output = _NormedDense(width, self.dtype, name="output")
        return output(jnp.concatenate(results, axis=-1) + nodes)


@jax.jit  # Traced once for each level, and not for each sublayer.
@jax.vmap
def _gather(
    queries: Float[Array, "nodes share"],
    messages: Float[Array, "nodes share"],
    senders: Int[Array, " edges"],
    receivers: Int[Array, " edges"],
) -> Float[Array, "nodes share"]:
    """Returns the weighted mean of each node's messages, plus its own over its degree.

    With equal weights, this is `(AH + H) / degree`. Sums are in float32.
    """
    segments, messages = len(messages) + 1, messages.astype(jnp.float32)
    sent = jnp.take(messages, senders, axis=0, mode="clip")
    asked = jnp.take(queries.astype(jnp.float32), receivers, axis=0, mode="clip")
    scores = (asked * sent).sum(-1) * sent.shape[-1] ** -0.5
    weights = jraph.segment_softmax(scores, receivers, segments)
    means = jraph.segment_sum(weights[:, None] * sent, receivers, segments)
    degrees = jraph.segment_sum(jnp.ones_like(scores), receivers, segments)
    return means[:-1] + messages / degrees[:-1, None]


class Summary(nn.Module):
    """Pools a level's nodes into one for each story."""

    mlp_width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, nodes: Encoded, slots: Int[Array, "rows slots"]) -> Encoded:
        """Returns a node for each slot. It is padding where the story has nothing in this level."""
        hidden = jax.nn.relu(Dense(self.mlp_width, dtype=self.dtype, name="hidden")(nodes.states))
        # A bias would add the same to every score.
        scores = Dense(1, use_bias=False, dtype=self.dtype, name="score")(hidden)
        is_own = same_story(slots, nodes.segments)
        weights = jax.nn.softmax(jnp.where(is_own, scores.mT.astype(jnp.float32), -1e30))
        output = nn.Dense(nodes.states.shape[-1], dtype=self.dtype, name="output")
        pooled = weights.astype(self.dtype) @ nodes.states
        return Encoded(output(pooled), jnp.where(is_own.any(-1), slots, 0))


class _NormedDense(nn.Module):
    """A dense layer with weight normalisation (Salimans and Kingma 2016)."""

    features: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Float[Array, "rows nodes inputs"]) -> Float[Array, "rows nodes features"]:
        shape = x.shape[-1], self.features
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        scale = self.param("scale", nn.initializers.ones, (self.features,))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        kernel = kernel * scale / jnp.linalg.norm(kernel, axis=0)
        return x @ kernel.astype(self.dtype) + bias.astype(self.dtype)
