"""EtriCA, and as its variants BART and HINT (Guan et al. 2021). Equation numbers are EtriCA's."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from ml_collections import ConfigDict

from common.base.errors import require, require_choice, require_fraction
from common.data.features import Feature
from common.nn.attention import Attention
from common.nn.losses import Term, Terms
from common.nn.model import Batch, Model, PreparedData, Stage, Step
from common.nn.params import Params, initialise
from common.nn.pretrained import BartConfig
from common.nn.sequences import Encoded, Tokens, concatenate, same_story
from common.nn.transformer import Decoder, Encoder, States, TransformerConfig
from common.nn.vocabulary import Vocabulary
from common.text.tokenizer import Tokenizer
from common.weights.bart import bart_config, bart_for_transformers, resized_bart_params
from common.weights.checkpoint import Checkpoint
from etrica_jax.data.features import (
    CONTEXT,
    CONTEXT_AND_EVENTS,
    EVENTS,
    SEPARATOR,
    PlanToWrite,
    Sentences,
    TargetSentences,
)

_INPUTS = {
    "separate": {"source": CONTEXT, "events": EVENTS},
    "joined": {"source": CONTEXT_AND_EVENTS},
    "context": {"source": CONTEXT},
    "events": {"source": EVENTS},
}
_REACH = 2  # The order head says whether a sentence comes up to this many places before another.
_TRUE_STORY_WEIGHT = 0.01  # As in HINT's code: in a true story, the answer is always yes.


@dataclass(frozen=True)
class EtricaConfig:
    bart: BartConfig
    inputs: str
    fusion: str
    fusion_scale: float
    sentence_margin: float
    sentence_weight: float
    order_weight: float = 0.0
    plan_weight: float = 0.0

    def __post_init__(self) -> None:
        require_choice("model.inputs", self.inputs, _INPUTS)
        require_choice("model.fusion", self.fusion, ("attention", "decoder", "none"))
        require(self.sentence_weight >= 0, "model.sentence_weight must not be negative")
        require(self.order_weight >= 0, "model.order_weight must not be negative")
        require(self.plan_weight >= 0, "model.plan_weight must not be negative")

    @property
    def vocab_size(self) -> int:
        return self.bart.vocab_size

    @property
    def decoder(self) -> TransformerConfig:
        return self.bart.decoder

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


class Etrica(Model):
    """With one input stream and no sentence loss, this is BART; with an order loss, HINT."""

    config: EtricaConfig

    @classmethod
    def from_config(cls, config: ConfigDict, tokenizer: Tokenizer) -> Self:
        """Each field of the config class but `bart` comes from the `model` key of its name."""
        model = config.model
        require_fraction("stages.bart_share", config.stages.bart_share)
        require_choice("stages.inherit", config.stages.inherit, ("all", "event_encoder"))
        bart = bart_config(Checkpoint.find(model.pretrained)).adapted(len(tokenizer), model.dropout)
        kind = cls.config_class()
        given = {"plan_weight": 0.0, **model}  # A copy of an earlier release's config lacks it.
        return cls(kind(bart, **{field.name: given[field.name] for field in fields(kind)[1:]}))

    def pretrained_params(self, config: ConfigDict, data: PreparedData) -> Params:
        bart = resized_bart_params(config.model.pretrained, self.vocab_size, config.seed)
        return bart | {"event_encoder": bart["encoder"], "fusion_decoder": bart["decoder"]}

    @property
    def copied_modules(self) -> Mapping[str, str]:
        return {"event_encoder": "encoder", "fusion_decoder": "decoder"}  # As between the stages.

    def stages(self, config: ConfigDict, data: PreparedData) -> list[Stage]:
        """BART comes first, then two encoders (appendix A.1). One encoder has one stage."""

        def hand_over(tuned: Params | None) -> Params:
            if tuned is None:
                return self.initial_params(config, data)
            base = tuned if config.stages.inherit == "all" else self.pretrained_params(config, data)
            copies = {"event_encoder": tuned["encoder"], "fusion_decoder": base["decoder"]}
            return initialise(self, config.seed, base | copies)

        plain, share = self.config.as_plain_bart(), config.stages.bart_share
        if self.config.inputs == "separate":
            bart = Etrica(plain, self.dtype)
            first = Stage("bart", share, bart, lambda _: bart.initial_params(config, data))
            return [first, Stage("etrica", 1 - share, self, hand_over)]
        name = "hint" if self.config.order_weight else "etrica"
        return [Stage("bart" if self.config == plain else name, 1.0, self, hand_over)]

    def for_transformers(self, params: Params) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        if type(self) is Etrica and self.config == self.config.as_plain_bart():
            return bart_for_transformers(self.config.bart, params)
        return super().for_transformers(params)

    @nn.nowrap
    def as_planner(self) -> "Etrica":
        """Returns the model that writes plans with these parameters: it reads only the context."""
        return Etrica(replace(self.config, inputs="context"), self.dtype)

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return _INPUTS[self.config.inputs]

    @property
    def labels(self) -> Mapping[str, Feature]:
        config, labels = self.config, dict[str, Feature]()
        if config.sentence_weight or config.order_weight:
            labels["sentences"] = TargetSentences()
        if config.order_weight:
            labels["shuffled"] = TargetSentences(shuffled=True)
        if config.plan_weight:
            labels["plan"] = PlanToWrite()
            if self.inputs["source"] is not CONTEXT:
                labels["context"] = CONTEXT
        return labels

    @property
    def notation(self) -> Mapping[str, Any]:
        # HINT reads a sentence's place in the story at a second token after it.
        separators = (SEPARATOR, "<s>") if self.config.order_weight else (SEPARATOR,)
        return {"separators": separators, "writes_plans": "plan" in self.labels}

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

    def encode(self, inputs: Mapping[str, Tokens]) -> Encoded:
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

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        memory, target = self.encode(batch["inputs"]), batch["target"]
        states = self.decode(memory, target.tokens)  # Equation 7.
        text = self.text_terms(states, target)  # Equations 8 to 10.
        if "plan" in batch:
            text["plan"] = self._plan_term(batch, memory)
        if "sentences" not in batch:
            return text
        terms = self._sentence_terms(states, batch["sentences"])
        if wrong := batch.get("shuffled"):  # The same encoding, and no language-model loss.
            states = self.decode(memory, wrong.tokens)
            terms = jax.tree.map(jnp.add, terms, self._sentence_terms(states, wrong))
        return text | terms

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        config = self.config
        weights = {"lm": 1.0, "sentence": config.sentence_weight, "order": config.order_weight}
        weights["plan"] = config.plan_weight
        return {name: weight for name, weight in weights.items() if weight}  # Equation 12.

    def _plan_term(self, batch: Batch, memory: Encoded) -> Term:
        """The same decoder writes the events, from an encoding that has not seen them."""
        if context := batch.get("context"):
            memory = self.encoder(self.vocabulary(context.ids), context)
        else:  # The memory starts with F_c.
            width = batch["inputs"]["source"].ids.shape[1]
            memory = Encoded(memory.states[:, :width], memory.segments[:, :width])
        plan = batch["plan"]
        return Term.over(self.losses(self.decode(memory, plan.tokens), plan.labels), plan.scored)

    def _sentence_terms(self, states: States, sentences: Sentences) -> Terms:
        def after_sentences(offset: int) -> Float[Array, "rows slots n width"]:
            picked = jax.vmap(lambda row, at: row[at])(states, sentences.separators + offset)
            return picked.astype(jnp.float32)

        terms = {}
        if self.config.sentence_weight:
            u = self.similarity(after_sentences(0))
            errors = jnp.abs(sentences.similarities - jax.nn.sigmoid(u + u.mT))  # Equation 16.
            errors = jnp.maximum(errors, self.config.sentence_margin)  # Equation 11.
            terms["sentence"] = _summed_over_stories(errors, sentences.pairs)
        if self.config.order_weight:
            terms |= _order_terms(self.order(after_sentences(1)), sentences)
        return terms


def _order_terms(logits: Float[Array, "rows slots n n"], sentences: Sentences) -> Terms:
    """For each sentence and the two after it: does it truly come one or two places before them?"""

    def shortly_before(places: Int[Array, "*stories n"]) -> Bool[Array, "*stories n n"]:
        gaps = places[..., None, :] - places[..., :, None]
        return (gaps > 0) & (gaps <= _REACH)

    as_read = jnp.arange(logits.shape[-1])
    asked, labels = sentences.pairs & shortly_before(as_read), shortly_before(sentences.places)
    is_shuffled = (sentences.real & (sentences.places != as_read)).any(-1)[..., None, None]
    losses = -jax.nn.log_sigmoid(jnp.where(labels, logits, -logits))
    losses *= jnp.where(is_shuffled, 1, _TRUE_STORY_WEIGHT)
    return {
        "order": _summed_over_stories(losses, asked),
        "order_accuracy": Term.over((logits > 0) == labels, asked & is_shuffled),
        "order_positives": Term.over(labels, asked & is_shuffled),
    }


def _summed_over_stories(
    values: Float[Array, "rows slots n n"], pairs: Bool[Array, "rows slots n n"]
) -> Term:
    """Returns the sum of each story's mean over its pairs."""
    counts = pairs.sum((-1, -2))
    return Term.over((values * pairs).sum((-1, -2)) / jnp.maximum(counts, 1), counts > 0)
