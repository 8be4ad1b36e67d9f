"""Endings from a convolution over the context's words, with a loss on the ending's sentiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from common.nn.losses import Term, Terms
from common.nn.model import Batch, Model, Step
from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import Decoder, TransformerConfig
from common.nn.vocabulary import Vocabulary
from common.text.tokenizer import Tokenizer
from shgn_jax.data.features import CONTEXT, SENTIMENT
from shgn_jax.graphs.schema import SENTIMENTS


@dataclass(frozen=True)
class ConvolutionConfig:
    vocab_size: int
    decoder: TransformerConfig
    window: int = 3


class Convolution(Model):
    config: ConvolutionConfig

    @classmethod
    def pretrained(cls, config: ConfigDict) -> None:
        return None  # So the vocabulary is the training stories' words.

    @classmethod
    def from_config(cls, config: ConfigDict, tokenizer: Tokenizer) -> Self:
        sizes: dict[str, Any] = dict(width=32, heads=2, mlp_width=64, layers=1, max_positions=128)
        decoder = TransformerConfig(**sizes, dropout=config.model.dropout)
        return cls(ConvolutionConfig(len(tokenizer), decoder))

    @property
    def inputs(self) -> Mapping[str, Any]:
        return {"context": CONTEXT}

    @property
    def labels(self) -> Mapping[str, Any]:
        return {"sentiment": SENTIMENT}

    def setup(self) -> None:
        stack = self.config.decoder
        self.vocabulary = Vocabulary(self.config.vocab_size, stack.width)
        self.convolution = nn.Dense(stack.width, dtype=self.dtype)
        self.norm = nn.LayerNorm(dtype=self.dtype)
        self.sentiment_head = nn.Dense(len(SENTIMENTS))
        self.decoder = Decoder(stack, self.dtype)

    def encode(self, inputs: Mapping[str, Tokens]) -> Encoded:
        ids, positions, segments = inputs["context"]
        words, positions = self.vocabulary(ids).astype(self.dtype), positions[..., None]
        # Each word and those before it, but never from before its story's start.
        taps = [jnp.roll(words, n, axis=1) * (positions >= n) for n in range(self.config.window)]
        mixed = nn.gelu(self.convolution(jnp.concatenate(taps, axis=-1)))
        return Encoded(self.norm(words + mixed), segments)

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        memory, target, labels = self.encode(batch["inputs"]), batch["target"], batch["sentiment"]
        in_story = jax.nn.one_hot(memory.segments - 1, labels.shape[1], axis=1)
        means = in_story @ memory.states / jnp.maximum(in_story.sum(-1, keepdims=True), 1)
        logits, is_story = self.sentiment_head(means), labels >= 0
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels * is_story)
        terms = self.text_terms(self.decode(memory, target.tokens), target)
        return {**terms, "sentiment": Term.over(losses, is_story)}

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        return {"lm": 1.0, "sentiment": 0.1}
