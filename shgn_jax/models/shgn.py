"""SHGN's network. Equation numbers are the paper's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float, Int

from common.base.errors import require, require_choice, require_positive
from common.nn.bert import WordHead
from common.nn.seq2seq import Seq2Seq
from common.nn.sequences import Encoded, Tokens, concatenate
from common.nn.transformer import Decoder, Encoder, States, TransformerConfig
from common.nn.vocabulary import Vocabulary
from shgn_jax.graphs.schema import SENTIMENTS, present
from shgn_jax.models.hgt import FORMS, GraphTransformer
from shgn_jax.models.initialiser import FeatureConfig, Initialiser


@dataclass(frozen=True)
class GraphConfig:
    node_types: tuple[str, ...]
    features: FeatureConfig
    layers: int
    heads: int
    form: str

    def __post_init__(self) -> None:
        require_positive("model.graph_", self, "layers", "heads")
        require_choice("model.graph_form", self.form, FORMS)


@dataclass(frozen=True)
class ShgnConfig:
    vocab_size: int
    decoder: TransformerConfig
    text_encoder: TransformerConfig | None
    """BART's, for `hybrid` and `bart`. Without it the decoder is BERT."""
    graph: GraphConfig | None
    sentiment_weight: float
    clue_weight: float

    def __post_init__(self) -> None:
        graph, weights = self.graph, (self.sentiment_weight, self.clue_weight)
        require(
            min(weights) >= 0 and sum(weights) < 1,
            "model.sentiment_weight and model.clue_weight must be 0 or more, and sum to under 1",
        )
        if graph is None:
            require(self.text_encoder, "without the graph, model.backbone must be bart")
            require(not any(weights), "without the graph, the auxiliary tasks' weights must be 0")
        else:
            require(
                "word" in graph.node_types or not self.clue_weight,
                "without word nodes, model.clue_weight must be 0",
            )
            require(
                self.decoder.width % graph.heads == 0,
                f"model.graph_heads must divide the model's width, {self.decoder.width}",
            )


class Inputs(NamedTuple):
    graph: jraph.GraphsTuple | None
    segments: dict[str, Int[Any, "rows _nodes"]]
    """For each type, the story of each node."""
    context: Tokens | None


class Shgn(Seq2Seq):
    """A graph initialiser, a graph transformer, and a decoder that attends to the nodes."""

    config: ShgnConfig
    dtype: Any = jnp.float32

    def setup(self) -> None:
        config, graph, width = self.config, self.config.graph, self.config.decoder.width
        self.vocabulary = Vocabulary(config.vocab_size, width)
        self.decoder = Decoder(config.decoder, self.dtype)
        if graph:
            self.initialiser = Initialiser(graph.features, width, self.dtype)
            self.hgt = GraphTransformer(graph.layers, graph.heads, graph.form, self.dtype)
            self.sentiment_head = nn.Dense(len(SENTIMENTS), kernel_init=nn.initializers.zeros)
            self.clue_head = nn.Dense(1, kernel_init=nn.initializers.zeros)
        if config.text_encoder:
            self.encoder = Encoder(config.text_encoder, self.dtype)
        else:
            self.head = WordHead(config.decoder, self.dtype)
        if graph and config.text_encoder:
            # Nodes start faint, or they would drown the text that BART already knows how to read.
            self.node_scale = self.param("node_scale", nn.initializers.constant(0.1), (width,))

    def read_graph(self, inputs: Inputs) -> dict[str, Encoded]:
        """Each type's final node vectors."""
        if inputs.graph is None:
            return {}
        initial = self.initialiser(inputs.graph.nodes)  # Section 3.3.
        nodes = self.hgt(inputs.graph._replace(nodes=initial))  # Equations 1 to 9.
        return {kind: Encoded(nodes[kind], inputs.segments[kind]) for kind in present(nodes)}

    def memory(self, nodes: dict[str, Encoded], context: Tokens | None) -> Encoded:
        """What the decoder attends to: every node (equation 10), then any text."""
        if context is None:
            return concatenate(*nodes.values())
        scaled = [Encoded(states * self.node_scale, at) for states, at in nodes.values()]
        return concatenate(*scaled, self.encoder(self.vocabulary(context.ids), context))

    def encode(self, inputs: Inputs) -> Encoded:
        return self.memory(self.read_graph(inputs), inputs.context)

    def read_out(self, states: States) -> States:
        return states if self.config.text_encoder else self.head(states)

    def sentiment(self, sentences: Encoded, slots: int) -> Float[Array, "rows slots classes"]:
        """Equation 14, for the story in each slot."""
        in_story = jax.nn.one_hot(sentences.segments - 1, slots, axis=1)
        return self.sentiment_head(in_story @ sentences.states)

    def clues(self, words: Encoded) -> Float[Array, "rows words"]:
        """Equation 17, as one logit for each word node."""
        return self.clue_head(words.states)[..., 0]

    def trace(self) -> None:
        config, tokens = self.config, Tokens.placeholder()
        inputs = Inputs(None, {}, tokens if config.text_encoder else None)
        if config.graph:
            kinds, features, zero = config.graph.node_types, config.graph.features, tokens.ids
            x = zero[..., None] if features.lstm_vocabulary else jnp.zeros((1, 1, features.width))
            graph = jraph.GraphsTuple(dict.fromkeys(kinds, x), zero, zero, zero, None, zero, zero)
            inputs = inputs._replace(graph=graph, segments=dict.fromkeys(kinds, tokens.segments))
        nodes = self.read_graph(inputs)
        self.logits(self.decode(self.memory(nodes, inputs.context), tokens))
        if config.sentiment_weight:
            self.sentiment(nodes["sentence"], slots=1)
        if config.clue_weight:
            self.clues(nodes["word"])
