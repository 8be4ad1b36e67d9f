"""Seq2Seq+Att: an LSTM encoder and decoder, with the attention of Luong et al. (2015)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.data.features import Feature
from common.nn.layers import Dropout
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
from common.nn.sequences import Encoded, Tokens, same_story
from common.nn.transformer import States
from common.nn.unroll import Matrices, Multiply, times
from common.nn.vocabulary import Vocabulary
from shgn_jax.data.features import CONTEXT
from shgn_jax.models.words import WordConfig, WordModel

Masks = dict[str, Bool[Array, "rows n _keys"]]


@dataclass(frozen=True)
class Seq2SeqConfig(WordConfig):
    width: int
    layers: int


class Memory(NamedTuple):
    sources: dict[str, Encoded]
    """The decoder attends to each apart."""
    layers: Layers
    """An encoder's states. The decoder starts from the last of its story."""
    segments: Segments
    """Of `layers`."""


class LuongDecoder(nn.Module):
    """Scores a source's states `m` by `h W m`, and returns `tanh(W' [h; each source's mean])`."""

    config: Seq2SeqConfig
    sources: tuple[str, ...]
    dtype: Any = jnp.float32

    def setup(self) -> None:
        width, parts = self.config.width, 1 + len(self.sources)
        self.lstm = AttentionDecoder(width, self.config.layers, _attend, self.dtype)
        self.keys = {x: self.param(f"{x}_keys", GLOROT, (width, width)) for x in self.sources}
        self.output = self.param("output", GLOROT, (parts * width, width))

    def __call__(self, words: States, segments: Segments, memory: Memory) -> States:
        """Returns the output after each word."""
        start, matrices, masks = self.start(memory, segments)
        states = self.lstm(words, segments, start, {"output": self.output}, matrices, masks)
        return states.output.astype(self.dtype)

    def start(self, memory: Memory, stories: Int[Array, "rows n"]) -> RecurrentCache:
        """Returns the cache of `n` texts a row, each of which continues the given story."""
        matrices: Matrices = {}
        for name, (states, _) in memory.sources.items():
            keys = times(states, self.keys[name].astype(self.dtype))
            matrices |= attention_memory(name, keys.astype(self.dtype), states.astype(self.dtype))
        masks = {name: same_story(stories, x.segments) for name, x in memory.sources.items()}
        layers = last_states(memory.layers, memory.segments, stories)
        return RecurrentCache(DecoderState.after(layers), matrices, masks)

    def step(
        self, words: States, parents: Int[Array, "rows n"], cache: RecurrentCache
    ) -> tuple[States, RecurrentCache]:
        """Returns the output after one more word of each text."""
        cache = self.lstm.step(words, parents, {"output": self.output}, cache)
        return cache.state.output.astype(self.dtype), cache


def _attend(multiply: Multiply, hidden: Vectors, masks: Masks) -> Vectors:
    means = [dot_attention(multiply, name, hidden, masks[name]) for name in sorted(masks)]
    return jnp.tanh(multiply("output", jnp.concatenate([hidden, *means], axis=-1)))


def output_layer(size: int, width: int) -> Vocabulary:
    """Returns one that starts at its fan-in's scale. Under a smaller one, the tanh saturates."""
    return Vocabulary(size, width, embedding_init=nn.initializers.normal(width**-0.5))


class Seq2Seq(WordModel):
    """A subclass may bring other encoders, and name the `sources` of their `Memory`."""

    config: Seq2SeqConfig

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"context": CONTEXT}

    @property
    def sources(self) -> tuple[str, ...]:
        return ("words",)

    def setup(self) -> None:
        config = self.config
        self.words = Vocabulary(config.vocab_size, config.embedding_width)
        self.vocabulary = output_layer(config.vocab_size, config.width)
        self.drop = Dropout(config.dropout)
        self.encoder = Lstm(config.width, config.layers, config.dropout, self.dtype)
        self.decoder = LuongDecoder(config, self.sources, self.dtype)

    def embed(self, ids: Int[Array, "rows length"]) -> States:
        return self.drop(self.words(ids).astype(self.dtype))

    def encode(self, inputs: Mapping[str, Any]) -> Memory:
        ids, _, segments = inputs["context"]
        layers = self.encoder(self.embed(ids), segments)
        return Memory({"words": Encoded(layers[-1].hidden, segments)}, layers, segments)

    def decode(self, memory: Memory, target: Tokens) -> States:
        return self.drop(self.decoder(self.embed(target.ids), target.segments, memory))

    def start(
        self, inputs: Mapping[str, Any], keys: PRNGKeyArray | None, beams: int
    ) -> RecurrentCache:
        return self.start_from(self.encode(inputs), beams)

    def start_from(self, memory: Memory, beams: int) -> RecurrentCache:
        return self.decoder.start(memory, jnp.ones((len(memory.segments), beams), jnp.int32))

    def step(
        self,
        ids: Int[Array, "stories beams"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: RecurrentCache,
    ) -> tuple[Float[Array, "stories beams vocabulary"], RecurrentCache]:
        states, cache = self.decoder.step(self.embed(ids), parents, cache)
        return self.logits(states), cache
