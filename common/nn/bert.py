"""BERT and RoBERTa as sentence encoders, and the head that lets BERT predict words."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from common.nn.norm import LayerNorm
from common.nn.sequences import Tokens
from common.nn.transformer import ACTIVATIONS, Encoder, States, TransformerConfig
from common.nn.vocabulary import Vocabulary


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
        """One vector for each row, which holds one text, or without pooling for each token."""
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
