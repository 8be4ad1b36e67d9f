"""The pretrained networks: BART (Lewis et al. 2020), and BERT or RoBERTa."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from common.nn.layers import LayerNorm
from common.nn.model import Model
from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import ACTIVATIONS, Decoder, Encoder, States, TransformerConfig
from common.nn.vocabulary import Vocabulary


@dataclass(frozen=True)
class BartConfig:
    vocab_size: int
    encoder: TransformerConfig
    decoder: TransformerConfig

    def adapted(self, vocab_size: int, dropout: float) -> "BartConfig":
        """Returns the config with a run's vocabulary size and dropout rate."""
        stacks = (replace(stack, dropout=dropout) for stack in (self.encoder, self.decoder))
        return BartConfig(vocab_size, *stacks)


class Bart(Model):
    """The pretrained network, whose parameters the tasks' models start from."""

    config: BartConfig

    def setup(self) -> None:
        config = self.config
        self.vocabulary = Vocabulary(config.vocab_size, config.decoder.width)
        self.encoder = Encoder(config.encoder, self.dtype)
        self.decoder = Decoder(config.decoder, self.dtype)

    def encode(self, inputs: Mapping[str, Tokens]) -> Encoded:
        return self.encoder(self.vocabulary(inputs["source"].ids), inputs["source"])

    def trace(self) -> None:
        self({"source": Tokens.placeholder()}, Tokens.placeholder())


@dataclass(frozen=True)
class SentenceBertConfig:
    vocab_size: int
    encoder: TransformerConfig
    pooling: str
    """`mean` of the tokens, the first token (`cls`), BERT's `pooler` layer over it, or `none`."""
    normalize: bool


class SentenceBert(nn.Module):
    config: SentenceBertConfig

    @nn.compact
    def __call__(self, tokens: Tokens) -> Float[Array, "rows *length width"]:
        """Returns a vector for each row's one text, or without pooling for each token."""
        config, width = self.config, self.config.encoder.width
        words = Vocabulary(config.vocab_size, width, name="vocabulary")(tokens.ids)
        states = Encoder(config.encoder, name="encoder")(words, tokens).states
        if config.pooling == "mean":
            real = tokens.segments[..., None] > 0
            vectors = (states * real).sum(1) / jnp.maximum(real.sum(1), 1)
        elif config.pooling == "pooler":
            vectors = jnp.tanh(nn.Dense(width, name="pooler")(states[:, 0]))
        else:
            vectors = states[:, 0] if config.pooling == "cls" else states
        if config.normalize:
            vectors /= jnp.maximum(jnp.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
        return vectors

    def trace(self) -> None:
        self(Tokens.placeholder())


class WordHead(nn.Module):
    """What BERT puts between its last layer and the vocabulary."""

    config: TransformerConfig
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, states: States) -> States:
        config = self.config
        hidden = nn.Dense(config.width, dtype=self.dtype, name="dense")(states)
        norm = LayerNorm(config.norm_epsilon, self.dtype, name="norm")
        return norm(ACTIVATIONS[config.activation](hidden))
