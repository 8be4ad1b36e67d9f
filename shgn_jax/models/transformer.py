"""The Transformer (Vaswani et al. 2017), trained from scratch on the joined sentences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float, Int

from common.data.features import Feature
from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import Decoder, Encoder, KVCache, States, TransformerConfig
from common.nn.vocabulary import Vocabulary
from shgn_jax.data.features import CONTEXT
from shgn_jax.models.words import WordConfig, WordModel


@dataclass(frozen=True)
class StackConfig(WordConfig):
    """The sizes of a baseline that is built on the transformer."""

    width: int
    layers: int
    heads: int
    head_width: int
    mlp_width: int

    def stack(self, max_positions: int, positions: str = "sinusoidal") -> TransformerConfig:
        """Returns a stack of these sizes, in the form that Vaswani et al. gave it."""
        return TransformerConfig(
            width=self.width,
            heads=self.heads,
            head_width=self.head_width,
            mlp_width=self.mlp_width,
            layers=self.layers,
            max_positions=max_positions,
            positions=positions,
            norm_embeddings=False,
            activation="relu",
            dropout=self.dropout,
            drop_activations=False,
        )


class Transformer(WordModel):
    """The output layer is not tied to the embeddings, as GloVe's are too large for logits."""

    config: StackConfig

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"context": CONTEXT}

    @property
    def output_width(self) -> int:
        """The width of what `read_out` returns."""
        return self.config.width

    def setup(self) -> None:
        config, stack = self.config, self.config.stack(self.max_tokens)
        self.words = Vocabulary(config.vocab_size, config.embedding_width)
        self.projection = nn.Dense(config.width, use_bias=False, dtype=self.dtype)
        self.encoder, self.decoder = Encoder(stack, self.dtype), Decoder(stack, self.dtype)
        self.vocabulary = Vocabulary(config.vocab_size, self.output_width)

    def embed(self, ids: Int[Array, "rows length"]) -> States:
        """Returns each word's vector, projected if it is not as wide as the stack."""
        words = self.words(ids).astype(self.dtype)
        return words if words.shape[-1] == self.config.width else self.projection(words)

    def encode(self, inputs: Mapping[str, Any]) -> Encoded:
        return self.encoder(self.embed(inputs["context"].ids), inputs["context"])

    def decode(self, memory: Encoded, target: Tokens) -> States:
        return self.decoder(self.embed(target.ids), target, memory)

    def step(
        self,
        ids: Int[Array, "stories beams"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: KVCache,
    ) -> tuple[Float[Array, "stories beams vocabulary"], KVCache]:
        states, cache = self.decoder.step(self.embed(ids), parents, index, cache)
        return self.logits(states), cache
