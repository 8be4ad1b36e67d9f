"""HLSTM: an LSTM over each sentence's words, another over the sentences, and attention to both."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp

from common.data.features import Feature
from common.nn.recurrent import Lstm, last_states
from common.nn.sequences import Encoded
from shgn_jax.data.sentences import SENTENCES
from shgn_jax.models.seq2seq import Memory, Seq2Seq


class Hlstm(Seq2Seq):
    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"context": SENTENCES}

    @property
    def sources(self) -> tuple[str, ...]:
        return "sentences", "words"

    def setup(self) -> None:
        super().setup()
        config = self.config
        self.sentence_encoder = Lstm(config.width, config.layers, config.dropout, self.dtype)

    def encode(self, inputs: Mapping[str, Any]) -> Memory:
        context = inputs["context"]
        words = self.encoder(self.embed(context.tokens.ids), context.sentence_segments)[-1].hidden
        each_sentence = jnp.ones_like(context.stories).cumsum(1)
        sentences = last_states(words, context.sentence_segments, each_sentence)
        layers = self.sentence_encoder(self.drop(sentences), context.stories)
        sources = {
            "sentences": Encoded(layers[-1].hidden, context.stories),
            "words": Encoded(words, context.tokens.segments),
        }
        return Memory(sources, layers, context.stories)
