"""Plan&Write (Yao et al. 2019): a planner picks the ending's keyword, and a writer reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from common.base.errors import require
from common.data.features import Feature, Labels
from common.nn.layers import NORMAL
from common.nn.losses import Term, Terms
from common.nn.model import Batch, Step
from common.nn.recurrent import BiLstm, RecurrentCache, last_states
from common.nn.sequences import Encoded
from common.nn.transformer import States
from shgn_jax.data.sentences import SENTENCES, Sentences
from shgn_jax.models.seq2seq import LuongDecoder, Memory, Seq2Seq, Seq2SeqConfig, output_layer

PLANNER_TEMPERATURE = 0.15  # As in the authors' code.

Keywords = Int[Array, "rows slots"]


@dataclass(frozen=True)
class PlanAndWriteConfig(Seq2SeqConfig):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width % 2 == 0, f"model.width is {self.width}; two directions need it even")


class PlanAndWrite(Seq2Seq):
    """Only the loss terms `keyword` and `lm` see the true keyword."""

    config: PlanAndWriteConfig

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"context": SENTENCES}

    @property
    def labels(self) -> Mapping[str, Feature]:
        return {"keyword": Labels("keyword")}

    def setup(self) -> None:
        super().setup()
        config = self.config
        sizes = config.width // 2, config.layers, config.dropout, self.dtype
        self.planner_encoder, self.writer_encoder = BiLstm(*sizes), BiLstm(*sizes)
        self.planner = LuongDecoder(config, self.sources, self.dtype)
        self.planner_start = self.param("planner_start", NORMAL, (config.embedding_width,))
        self.keywords = output_layer(config.vocab_size, config.width)

    def plan(self, context: Sentences) -> States:
        """Returns, for each story, the planner's output from which `keywords` makes logits."""
        memory = self._read(self.planner_encoder, context.tokens.ids, context)
        stories = memory.segments
        start = jnp.broadcast_to(self.planner_start, (*stories.shape, len(self.planner_start)))
        states, _ = self.planner.step(start, stories - 1, self.planner.start(memory, stories))
        return self.drop(states)

    def encode_with(self, context: Sentences, keywords: Keywords) -> Memory:
        """Returns the writer's memory. Each keyword stands in for its context's last end token."""
        ids, _, segments = context.tokens
        is_last = (segments > 0) & (segments != jnp.pad(segments[:, 1:], [(0, 0), (0, 1)]))
        own = jnp.take_along_axis(keywords, jnp.maximum(segments - 1, 0), axis=1)
        return self._read(self.writer_encoder, jnp.where(is_last, own, ids), context)

    def encode(self, inputs: Mapping[str, Any]) -> Memory:
        context = inputs["context"]
        return self.encode_with(context, self.keywords.logits(self.plan(context)).argmax(-1))

    def start(
        self, inputs: Mapping[str, Any], keys: PRNGKeyArray | None, beams: int
    ) -> RecurrentCache:
        if keys is None:
            return super().start(inputs, None, beams)
        logits = self.keywords.logits(self.plan(inputs["context"]))
        drawn = jax.vmap(jax.random.categorical)(keys, logits / PLANNER_TEMPERATURE)
        return self.start_from(self.encode_with(inputs["context"], drawn), beams)

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        context, target, true = batch["inputs"]["context"], batch["target"], batch["keyword"]
        plans = self.plan(context)

        def written(keywords: Keywords) -> Terms:
            memory = self.encode_with(context, keywords)
            return self.text_terms(self.decode(memory, target.tokens), target)

        return {
            "keyword": Term.over(self.keywords.losses(plans, jnp.maximum(true, 0)), true >= 0),
            "lm": written(true)["lm"],
            # The true keyword is a word of the answer, which the perplexity must pay for.
            "words": written(self.keywords.logits(plans).argmax(-1))["words"],
        }

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        return {"lm": 1.0, "keyword": 1.0}

    def _read(self, encoder: BiLstm, ids: Int[Array, "rows length"], context: Sentences) -> Memory:
        """Returns a memory whose `layers` are the state in which each direction left each story."""
        segments, stories = context.tokens.segments, jnp.ones_like(context.counts).cumsum(1)
        layers = encoder(self.embed(ids), segments)
        is_forward = jnp.arange(self.config.width) < encoder.width
        ends = jax.tree.map(
            lambda last, first: jnp.where(is_forward, last, first),
            last_states(layers, segments, stories),
            last_states(layers, segments, stories, reverse=True),
        )
        return Memory({"words": Encoded(layers[-1].hidden, segments)}, ends, stories)
