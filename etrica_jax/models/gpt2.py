"""GPT-2 (Radford et al. 2019), which reads the first sentence and the events, and goes on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from ml_collections import ConfigDict

from common.data.features import Feature
from common.nn.model import Model, PreparedData
from common.nn.params import Params, parameter_shapes
from common.nn.sequences import Tokens
from common.nn.transformer import Prompt, PromptedDecoder, TransformerConfig
from common.nn.vocabulary import Vocabulary
from common.text.tokenizer import Tokenizer
from common.weights.checkpoint import Checkpoint
from common.weights.convert import resize_vocabulary
from common.weights.gpt2 import gpt2_for_transformers, gpt2_params, gpt2_stack
from etrica_jax.data.features import CONTEXT_AND_EVENTS


@dataclass(frozen=True)
class Gpt2Config:
    vocab_size: int
    decoder: TransformerConfig


class Gpt2(Model):
    """The prompt is a stream of its own, so the loss is on the story alone."""

    config: Gpt2Config

    @classmethod
    def from_config(cls, config: ConfigDict, tokenizer: Tokenizer) -> Self:
        stack = gpt2_stack(Checkpoint.find(config.model.pretrained))
        return cls(Gpt2Config(len(tokenizer), replace(stack, dropout=config.model.dropout)))

    def pretrained_params(self, config: ConfigDict, data: PreparedData) -> Params:
        checkpoint = Checkpoint.find(config.model.pretrained)
        if checkpoint.is_random:
            return {}
        own_size = replace(self.config, vocab_size=checkpoint.json()["vocab_size"])
        params = gpt2_params(checkpoint, parameter_shapes(Gpt2(own_size)))
        return resize_vocabulary(params, len(checkpoint.tokenizer()), self.vocab_size, config.seed)

    def for_transformers(self, params: Params) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        if type(self) is Gpt2:
            return gpt2_for_transformers(self.config.decoder, self.vocab_size, params)
        return super().for_transformers(params)

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"prompt": CONTEXT_AND_EVENTS}

    @property
    def notation(self) -> Mapping[str, Any]:
        return {"one_sequence": True}

    @property
    def max_tokens(self) -> int:
        """The prompt and the story share the positions."""
        return self.config.decoder.max_positions // 2

    def setup(self) -> None:
        stack = self.config.decoder
        self.vocabulary = Vocabulary(self.vocab_size, stack.width, use_bias=False, centred=True)
        self.decoder = PromptedDecoder(stack, self.dtype)

    def encode(self, inputs: Mapping[str, Tokens]) -> Prompt:
        return self.decoder.prefill(self.vocabulary(inputs["prompt"].ids), inputs["prompt"])
