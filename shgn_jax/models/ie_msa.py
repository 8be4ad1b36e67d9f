"""IE+MSA: incremental encoding with multi-source attention (Guan, Wang and Huang 2019)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from etils import epath
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from common.data.features import Feature
from common.nn.layers import Dropout
from common.nn.losses import Term, Terms
from common.nn.model import Batch, PreparedData, Step
from common.nn.recurrent import (
    GLOROT,
    AttentionDecoder,
    DecoderState,
    Layers,
    Lstm,
    RecurrentCache,
    Segments,
    Vectors,
    attention_memory,
    dot_attention,
    last_states,
)
from common.nn.sequences import Tokens, same_story
from common.nn.transformer import States
from common.nn.unroll import Matrices, Multiply, times
from common.nn.vocabulary import Vocabulary
from shgn_jax.data.sentence_grid import LATER_WORDS, SENTENCE_GRID
from shgn_jax.data.triples import RELATIONS, TRIPLES, WordTriples
from shgn_jax.models.words import RANDOM_SCALE, WordConfig, WordModel

_SOURCES = "graphs", "outputs"


@dataclass(frozen=True)
class IeMsaConfig(WordConfig):
    width: int
    layers: int
    relations: int = 1
    """The triples' relations, and one for no triple. The prepared data tell."""


class Sentence(NamedTuple):
    """What reading a sentence leaves for the next."""

    layers: Layers
    outputs: States
    graphs: States
    """Each word's graph vector, projected."""
    segments: Segments


class GraphAttention(nn.Module):
    """Sums a word's triples as `[h; t]`, weighted by `softmax((W_r r) tanh(W [h; t]))`."""

    relations: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        head: Float[Array, "*words width"],
        relations: Int[Array, "*words triples"],
        tails: Float[Array, "*words triples width"],
    ) -> Float[Array, "*words 2*width"]:
        """Relation 0 marks a spare place. A word with no triples gets zeros."""
        width, is_triple = head.shape[-1], relations > 0
        table = self.param(
            "relations", nn.initializers.normal(RANDOM_SCALE), (self.relations, width)
        )
        of_relation = self.param("relation_kernel", GLOROT, (width, width)).astype(self.dtype)
        of_ends = self.param("ends_kernel", GLOROT, (2 * width, width)).astype(self.dtype)
        # A word's triples share their head, and all words the relations, so each is projected once.
        ends = times(head, of_ends[:width])[..., None, :] + times(tails, of_ends[width:])
        scores = (jnp.take(times(table, of_relation), relations, axis=0) * jnp.tanh(ends)).sum(-1)
        weights = jax.nn.softmax(jnp.where(is_triple, scores, -1e30))
        graph = jnp.concatenate([head, (weights[..., None] * tails).sum(-2)], axis=-1)
        return jnp.where(is_triple.any(-1, keepdims=True), graph, 0)


class Reader(nn.Module):
    """Reads or writes a sentence, attending to the outputs and the graphs of the one before."""

    config: IeMsaConfig
    dtype: Any = jnp.float32

    def setup(self) -> None:
        width = self.config.width
        self.lstm = AttentionDecoder(width, self.config.layers, _attend, self.dtype)
        self.keys = {x: self.param(f"{x}_keys", GLOROT, (width, width)) for x in _SOURCES}
        self.kernels = {x: self.param(x, GLOROT, (2 * width, width)) for x in (*_SOURCES, "both")}

    def __call__(self, words: States, segments: Segments, before: Sentence) -> DecoderState:
        """Returns the state after each word."""
        start, memory, mask = self.start(before, segments)
        return self.lstm(words, segments, start, dict(self.kernels), memory, mask)

    def start(self, before: Sentence, stories: Int[Array, "rows n"]) -> RecurrentCache:
        """Returns the cache of `n` texts a row, each of which continues the given story."""
        memory: Matrices = {}
        for name, values in zip(_SOURCES, (before.graphs, before.outputs), strict=True):
            keys = times(values, self.keys[name].astype(self.dtype))
            memory |= attention_memory(name, keys.astype(self.dtype), values.astype(self.dtype))
        state = DecoderState.after(last_states(before.layers, before.segments, stories))
        return RecurrentCache(state, memory, same_story(stories, before.segments))

    def step(
        self, words: States, parents: Int[Array, "rows n"], cache: RecurrentCache
    ) -> RecurrentCache:
        """Returns the cache after one more word of each text."""
        return self.lstm.step(words, parents, dict(self.kernels), cache)


def _attend(multiply: Multiply, state: Vectors, mask: Bool[Array, "rows *n keys"]) -> Vectors:
    def joined(source: str) -> Vectors:
        context = dot_attention(multiply, source, state, mask)
        return multiply(source, jnp.concatenate([state, context], axis=-1))

    return multiply("both", jnp.concatenate(list(map(joined, _SOURCES)), axis=-1))


class IeMsa(WordModel):
    """One LSTM reads the first sentence. A second reads each later one, and writes the ending."""

    config: IeMsaConfig

    def fitted(self, config: ConfigDict, data: PreparedData) -> Self:
        triples = WordTriples.load(epath.Path(data.file(RELATIONS)).parent)
        return self.clone(config=replace(self.config, relations=1 + len(triples.relations)))

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"sentences": SENTENCE_GRID, "triples": TRIPLES}

    @property
    def labels(self) -> Mapping[str, Feature]:
        return {"later": LATER_WORDS}

    def setup(self) -> None:
        config = self.config
        self.words = Vocabulary(config.vocab_size, config.embedding_width)
        self.vocabulary = Vocabulary(config.vocab_size, config.width)
        self.drop = Dropout(config.dropout)
        self.graph_attention = GraphAttention(config.relations, self.dtype)
        shape = 2 * config.embedding_width, config.width
        self.graph_kernel = self.param("graph_kernel", GLOROT, shape)
        self.encoder = Lstm(config.width, config.layers, config.dropout, self.dtype)
        self.reader = Reader(config, self.dtype)

    def embed(self, ids: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        return self.drop(self.words(ids).astype(self.dtype))

    def read(
        self, inputs: Mapping[str, Any]
    ) -> tuple[Sentence, Float[Array, "rows sentences-1 length width"]]:
        """Returns each story's last sentence, and the outputs of all sentences but the first."""
        (ids, segments, is_over), triples = inputs["sentences"], inputs["triples"]
        head, tails = self.words(triples[..., 0, 0]), self.words(triples[..., 2])
        graphs = self.graph_attention(head, triples[..., 1], tails)
        words, graphs = self.embed(ids), times(graphs, self.graph_kernel.astype(self.dtype))
        layers = self.encoder(words[:, 0], segments[:, 0])
        first = Sentence(layers, layers[-1].hidden, graphs[:, 0], segments[:, 0])

        def read_next(reader: Reader, before: Sentence, own: Any) -> tuple[Sentence, States]:
            words, graphs, segments, is_over = own
            layers, outputs = reader(words, segments, before)
            after = Sentence(layers, outputs, graphs, segments)
            at_each_place = jax.vmap(jax.vmap(jnp.where))
            return jax.tree.map(lambda a, b: at_each_place(is_over, a, b), before, after), outputs

        later = tuple(x[:, 1:] for x in (words, graphs, segments, is_over))
        scan = nn.scan(
            read_next,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=1,
            out_axes=1,
        )
        return scan(self.reader, first, later)

    def encode(self, inputs: Mapping[str, Any]) -> Sentence:
        return self.read(inputs)[0]

    def decode(self, memory: Sentence, target: Tokens) -> States:
        return self.reader(self.embed(target.ids), target.segments, memory).output

    def read_out(self, states: States) -> States:
        return self.drop(states.astype(self.dtype))

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        """Adds a term for each of the context's sentences 2, 3 and 4. The last has any others."""
        (last, outputs), target = self.read(batch["inputs"]), batch["target"]
        labels, places, numbers = batch["later"]
        outputs = outputs.reshape(len(outputs), -1, outputs.shape[-1])
        losses = self.losses(jnp.take_along_axis(outputs, places[..., None], axis=1), labels)
        terms = {f"sentence_{n}": Term.over(losses, numbers.clip(max=4) == n) for n in (2, 3, 4)}
        return self.text_terms(self.decode(last, target.tokens), target) | terms

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        return dict.fromkeys(("sentence_2", "sentence_3", "sentence_4", "lm"), 1.0)

    def start(
        self, inputs: Mapping[str, Any], keys: PRNGKeyArray | None, beams: int
    ) -> RecurrentCache:
        last = self.encode(inputs)
        return self.reader.start(last, jnp.ones((len(last.segments), beams), jnp.int32))

    def step(
        self,
        ids: Int[Array, "stories beams"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: RecurrentCache,
    ) -> tuple[Float[Array, "stories beams vocabulary"], RecurrentCache]:
        cache = self.reader.step(self.embed(ids), parents, cache)
        return self.logits(cache.state.output), cache
