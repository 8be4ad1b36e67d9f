"""BART (Lewis et al. 2020)."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp

from common.nn.seq2seq import Seq2Seq
from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import Decoder, Encoder, TransformerConfig
from common.nn.vocabulary import Vocabulary


@dataclass(frozen=True)
class BartConfig:
    vocab_size: int
    encoder: TransformerConfig
    decoder: TransformerConfig

    def adapted(self, vocab_size: int, dropout: float) -> "BartConfig":
        stacks = (replace(stack, dropout=dropout) for stack in (self.encoder, self.decoder))
        return BartConfig(vocab_size, *stacks)


class Bart(Seq2Seq):
    config: BartConfig
    dtype: Any = jnp.float32

    def setup(self) -> None:
        config = self.config
        self.vocabulary = Vocabulary(config.vocab_size, config.decoder.width)
        self.encoder = Encoder(config.encoder, self.dtype)
        self.decoder = Decoder(config.decoder, self.dtype)

    def encode(self, inputs: Tokens) -> Encoded:
        return self.encoder(self.vocabulary(inputs.ids), inputs)

    def trace(self) -> None:
        self(Tokens.placeholder(), Tokens.placeholder())
