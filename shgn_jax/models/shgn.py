"""SHGN's network. Equation numbers are the paper's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
import optax
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from common.base.errors import require, require_choice, require_positive
from common.data.features import Feature
from common.data.rows import TABLE
from common.nn.losses import Term, Terms
from common.nn.model import Batch, Model, PreparedData, Step
from common.nn.params import Params, parameter_shapes
from common.nn.pretrained import BartConfig, WordHead
from common.nn.sequences import Encoded, Tokens, concatenate
from common.nn.transformer import Decoder, Encoder, States, TransformerConfig
from common.nn.vocabulary import Vocabulary
from common.text.tokenizer import Tokenizer
from common.weights.bart import bart_config, bart_for_transformers, bart_params
from common.weights.bert import bert_decoder_params, bert_stack
from common.weights.checkpoint import Checkpoint
from shgn_jax.data.features import CLUES, CONTEXT, FIRST_WORD, GLOVE, SENTIMENT, TEXTS, StoryGraphs
from shgn_jax.graphs.schema import SENTIMENTS, GraphSettings, present
from shgn_jax.models.hgt import FORMS, GraphTransformer
from shgn_jax.models.initialiser import FeatureConfig, Initialiser, align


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
    """This is BART's encoder, for `hybrid` and `bart`. Without it the decoder is BERT."""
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


class Shgn(Model):
    """A graph initialiser, a graph transformer, and a decoder that attends to the nodes."""

    config: ShgnConfig

    @classmethod
    def pretrained(cls, config: ConfigDict) -> str:
        require_choice("model.backbone", config.model.backbone, ("bert", "bart"))
        return config.model[config.model.backbone]

    @classmethod
    def from_config(cls, config: ConfigDict, tokenizer: Tokenizer) -> Self:
        """Returns the model without the size of its node features, which `fitted` fills in."""
        model, checkpoint = config.model, Checkpoint.find(cls.pretrained(config))
        vocab_size, encoder, graph = checkpoint.json()["vocab_size"], None, None
        if model.backbone == "bart":
            bart = bart_config(checkpoint).adapted(vocab_size, model.dropout)
            encoder, decoder = bart.encoder, bart.decoder
        else:
            require(
                config.data.form == "lower", "with model.backbone=bert, data.form must be lower"
            )
            decoder = replace(bert_stack(checkpoint), dropout=model.dropout)
        if model.use_graph:
            kinds, features = GraphSettings(**config.graph).node_types, FeatureConfig(1, False)
            graph = GraphConfig(
                kinds, features, model.graph_layers, model.graph_heads, model.graph_form
            )
        kind = cls.config_class()
        others = {field.name: model[field.name] for field in fields(kind)[4:]}
        return cls(kind(vocab_size, decoder, encoder, graph, **others))

    def fitted(self, config: ConfigDict, data: PreparedData) -> Self:
        if self.config.graph is None:
            return self
        if config.data.node_features == "lstm":
            words, width = np.load(data.file(GLOVE), mmap_mode="r").shape
            features = FeatureConfig(width, projected=False, lstm_vocabulary=FIRST_WORD + words)
        else:
            width = np.load(data.file(TABLE), mmap_mode="r").shape[1]
            features = FeatureConfig(
                width, width != self.config.decoder.width or _is_aligned(config)
            )
        graph = replace(self.config.graph, features=features)
        return self.clone(config=replace(self.config, graph=graph))

    def pretrained_params(self, config: ConfigDict, data: PreparedData) -> Params:
        checkpoint, graph = Checkpoint.find(self.pretrained(config)), self.config.graph
        if self.config.text_encoder:
            given = bart_params(checkpoint)
        else:
            given = bert_decoder_params(checkpoint, parameter_shapes(self))
        if graph and graph.features.lstm_vocabulary:
            vectors = np.pad(np.load(data.file(GLOVE)), [(FIRST_WORD, 0), (0, 0)])
            given["initialiser"] = {"lstm": {"words": {"embedding": vectors}}}
        return given

    def initial_params(self, config: ConfigDict, data: PreparedData) -> Params:
        params = super().initial_params(config, data)
        if not _is_aligned(config):
            return params
        texts = json.loads(data.file(TEXTS).read_text())
        return align(params, data.tokenizer, texts, np.load(data.file(TABLE), mmap_mode="r"))

    def for_transformers(self, params: Params) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        config = self.config
        if type(self) is Shgn and config.text_encoder and not config.graph:
            bart = BartConfig(config.vocab_size, config.text_encoder, config.decoder)
            return bart_for_transformers(bart, params)
        return super().for_transformers(params)

    @property
    def inputs(self) -> Mapping[str, Feature]:
        inputs: dict[str, Feature] = {"context": CONTEXT} if self.config.text_encoder else {}
        if graph := self.config.graph:
            width = None if graph.features.lstm_vocabulary else graph.features.width
            inputs["graphs"] = StoryGraphs(graph.node_types, width)
        return inputs

    @property
    def labels(self) -> Mapping[str, Feature]:
        labels = {"sentiment": SENTIMENT, "clue": CLUES}
        return {name: x for name, x in labels.items() if name in self.loss_weights(0)}

    @property
    def notation(self) -> Mapping[str, Any]:
        return {"bart_prefix": self.config.text_encoder is not None}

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

    def read_graph(self, inputs: Mapping[str, Any]) -> dict[str, Encoded]:
        """Returns each type's final node vectors."""
        if "graphs" not in inputs:
            return {}
        graph, segments = inputs["graphs"]
        initial = self.initialiser(graph.nodes)  # Section 3.3.
        nodes = self.hgt(graph._replace(nodes=initial))  # Equations 1 to 9.
        return {kind: Encoded(nodes[kind], segments[kind]) for kind in present(nodes)}

    def memory(self, nodes: dict[str, Encoded], context: Tokens | None) -> Encoded:
        """Returns what the decoder attends to: every node (equation 10), then any text."""
        if context is None:
            return concatenate(*nodes.values())
        scaled = [Encoded(states * self.node_scale, at) for states, at in nodes.values()]
        return concatenate(*scaled, self.encoder(self.vocabulary(context.ids), context))

    def encode(self, inputs: Mapping[str, Any]) -> Encoded:
        return self.memory(self.read_graph(inputs), inputs.get("context"))

    def read_out(self, states: States) -> States:
        return states if self.config.text_encoder else self.head(states)

    def sentiment(self, sentences: Encoded, slots: int) -> Float[Array, "rows slots classes"]:
        """Returns the logits of equation 14, for the story in each slot."""
        in_story = jax.nn.one_hot(sentences.segments - 1, slots, axis=1)
        return self.sentiment_head(in_story @ sentences.states)

    def clues(self, words: Encoded) -> Float[Array, "rows words"]:
        """Returns the logit of equation 17 for each word node."""
        return self.clue_head(words.states)[..., 0]

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        inputs, target = batch["inputs"], batch["target"]
        nodes = self.read_graph(inputs)
        states = self.decode(self.memory(nodes, inputs.get("context")), target.tokens)  # 10, 11.
        words = self.text_terms(states, target)["words"]  # Equation 12.
        # Equation 13 sums over an ending's tokens, so its mean is over stories.
        terms = {"ending": Term(words.total, target.stories), "words": words}
        if (labels := batch.get("sentiment")) is not None:
            logits, real = self.sentiment(nodes["sentence"], slots=labels.shape[1]), labels >= 0
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels * real)
            terms["sentiment"] = Term.over(losses, real)  # Equation 15.
            terms["sentiment_accuracy"] = Term.over(logits.argmax(-1) == labels, real)
        if (labels := batch.get("clue")) is not None:
            logits, real = self.clues(nodes["word"]), labels >= 0
            losses = optax.sigmoid_binary_cross_entropy(logits, labels)
            terms["clue"] = Term.over(losses, real)  # Equation 16.
            terms["clue_accuracy"] = Term.over((logits > 0) == labels, real)
        return terms

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        auxiliary = {"sentiment": self.config.sentiment_weight, "clue": self.config.clue_weight}
        weights = {"ending": 1 - sum(auxiliary.values()), **auxiliary}  # Equation 18.
        return {name: weight for name, weight in weights.items() if weight}


def _is_aligned(config: ConfigDict) -> bool:
    """Only BERT has new cross-attention, and only a frozen encoder has features to align."""
    applies = config.model.backbone == "bert" and config.data.node_features == "sentence_encoder"
    return config.model.aligned_start and applies
