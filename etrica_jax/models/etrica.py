"""EtriCA's network. Equation numbers are the paper's."""

from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from common.base.errors import require, require_choice
from common.nn.attention import Attention
from common.nn.bart import BartConfig
from common.nn.seq2seq import Seq2Seq
from common.nn.sequences import Encoded, Tokens, concatenate, same_story
from common.nn.transformer import Decoder, Encoder, States
from common.nn.vocabulary import Vocabulary

# For each `model.inputs`: the model's input streams, and the features joined to make each.
STREAMS: dict[str, dict[str, tuple[str, ...]]] = {
    "separate": {"source": ("context",), "events": ("events",)},
    "joined": {"source": ("context", "events")},
    "context": {"source": ("context",)},
    "events": {"source": ("events",)},
}


@dataclass(frozen=True)
class EtricaConfig:
    bart: BartConfig
    inputs: str
    fusion: str
    fusion_scale: float
    sentence_margin: float
    sentence_weight: float
    order_weight: float = 0.0

    def __post_init__(self) -> None:
        require_choice("model.inputs", self.inputs, STREAMS)
        require_choice("model.fusion", self.fusion, ("attention", "decoder", "none"))
        require(self.sentence_weight >= 0, "model.sentence_weight must not be negative")
        require(self.order_weight >= 0, "model.order_weight must not be negative")

    def as_plain_bart(self) -> "EtricaConfig":
        return replace(self, inputs="joined", sentence_weight=0.0, order_weight=0.0)


class Fusion(nn.Module):
    """The contextualising module: events attend to the context."""

    heads: int
    dropout: float = 0.0
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, events: Encoded, context: Encoded) -> States:
        width = events.states.shape[-1]
        attend = Attention(
            width, self.heads, self.dropout, self.dtype, use_bias=False, name="attention"
        )
        mask = same_story(events.segments, context.segments)
        return attend(events.states, attend.project(context.states), mask)  # Equations 2 to 4.


class SentencePairs(nn.Module):
    """A bilinear score for each pair of sentences, from the decoder's states at their ends."""

    @nn.compact
    def __call__(self, states: Float[Array, "*rows n width"]) -> Float[Array, "*rows n n"]:
        width = states.shape[-1]
        # The paper's W is the kernel, scaled: unscaled, a few Adam steps saturate the sigmoid.
        w = self.param("kernel", nn.initializers.zeros, (width, width)) / width**0.5
        return states @ w @ states.mT  # Equation 15.


class Etrica(Seq2Seq):
    """With one input stream and no sentence loss, this is BART; with an order loss, HINT."""

    config: EtricaConfig
    dtype: Any = jnp.float32

    def setup(self) -> None:
        bart, encoder = self.config.bart, self.config.bart.encoder
        self.vocabulary = Vocabulary(bart.vocab_size, bart.decoder.width)
        self.encoder = Encoder(encoder, self.dtype)
        self.event_encoder = Encoder(encoder, self.dtype)
        self.fusion = Fusion(encoder.heads, encoder.dropout, self.dtype)
        self.fusion_decoder = Decoder(bart.decoder, self.dtype)
        self.decoder = Decoder(bart.decoder, self.dtype)
        self.similarity = SentencePairs()
        self.order = SentencePairs()

    def encode(self, inputs: dict[str, Tokens]) -> Encoded:
        source = self.encoder(self.vocabulary(inputs["source"].ids), inputs["source"])  # F_c.
        if self.config.inputs != "separate":
            return source
        event_words = self.vocabulary(inputs["events"].ids)
        events = self.event_encoder(event_words, inputs["events"])  # F_e, equation 1.
        if self.config.fusion == "none":
            return concatenate(source, events)
        if self.config.fusion == "attention":
            attended = self.fusion(events, source)
        else:  # As in the authors' code: a whole decoder, over the events' own tokens.
            attended = self.fusion_decoder(event_words, inputs["events"], source)
        fused = events.states + self.config.fusion_scale * attended  # Equation 5.
        return concatenate(source, Encoded(fused, events.segments))  # Equation 6.

    def similarities(self, states: Float[Array, "*rows n width"]) -> Float[Array, "*rows n n"]:
        u = self.similarity(states)
        return jax.nn.sigmoid(u + u.mT)  # Equation 16.

    def trace(self) -> None:
        tokens = Tokens.placeholder()
        self(dict.fromkeys(STREAMS[self.config.inputs], tokens), tokens)
        if self.config.sentence_weight:
            self.similarity(self.vocabulary(tokens.ids))
        if self.config.order_weight:
            self.order(self.vocabulary(tokens.ids))
