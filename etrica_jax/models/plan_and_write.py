"""Plan&Write as EtriCA's authors built it: a BiGRU under BART's decoder. It plans nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import jax.numpy as jnp
from ml_collections import ConfigDict

from common.base.errors import require_positive
from common.data.features import Feature
from common.nn.layers import Dense, Dropout
from common.nn.model import Model, PreparedData
from common.nn.params import Params
from common.nn.recurrent import BiGru
from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import Decoder, TransformerConfig
from common.nn.vocabulary import Vocabulary
from common.text.tokenizer import Tokenizer
from common.weights.bart import bart_config, resized_bart_params
from common.weights.checkpoint import Checkpoint
from etrica_jax.data.features import CONTEXT_AND_EVENTS


@dataclass(frozen=True)
class PlanAndWriteConfig:
    vocab_size: int
    decoder: TransformerConfig
    recurrent_width: int
    """Each direction has this width."""
    recurrent_layers: int

    def __post_init__(self) -> None:
        require_positive("model.", self, "recurrent_width", "recurrent_layers")


class PlanAndWrite(Model):
    config: PlanAndWriteConfig

    @classmethod
    def from_config(cls, config: ConfigDict, tokenizer: Tokenizer) -> Self:
        model = config.model
        bart = bart_config(Checkpoint.find(model.pretrained)).adapted(len(tokenizer), model.dropout)
        sizes = model.recurrent_width, model.recurrent_layers
        return cls(PlanAndWriteConfig(bart.vocab_size, bart.decoder, *sizes))

    def pretrained_params(self, config: ConfigDict, data: PreparedData) -> Params:
        return resized_bart_params(config.model.pretrained, self.vocab_size, config.seed)

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"source": CONTEXT_AND_EVENTS}

    def setup(self) -> None:
        config, stack = self.config, self.config.decoder
        self.vocabulary = Vocabulary(config.vocab_size, stack.width)
        self.gru = BiGru(config.recurrent_width, config.recurrent_layers, stack.dropout, self.dtype)
        self.projection = Dense(stack.width, dtype=self.dtype)
        self.drop = Dropout(stack.dropout)
        self.decoder = Decoder(stack, self.dtype)

    def encode(self, inputs: Mapping[str, Tokens]) -> Encoded:
        ids, _, segments = inputs["source"]
        words = self.drop(self.vocabulary(ids).astype(self.dtype))
        both = jnp.concatenate([self.drop(self.gru(words, segments)), words], axis=-1)
        return Encoded(self.projection(both), segments)
