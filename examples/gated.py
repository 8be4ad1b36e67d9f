"""EtriCA with a learned gate in place of the fusion's fixed scale, and a loss that opens it."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from common.nn.losses import Term, Terms
from common.nn.model import Batch, Step
from common.nn.sequences import Encoded, Tokens, concatenate
from etrica_jax.models.etrica import Etrica


class Gated(Etrica):
    def setup(self) -> None:
        super().setup()
        self.gate = nn.Dense(1, dtype=self.dtype, bias_init=nn.initializers.constant(-2))

    def fuse(self, inputs: Mapping[str, Tokens]) -> tuple[Encoded, Float[Array, "rows events"]]:
        """Returns what the decoder attends to, and how much context each event token takes."""
        context = self.encoder(self.vocabulary(inputs["source"].ids), inputs["source"])
        events = self.event_encoder(self.vocabulary(inputs["events"].ids), inputs["events"])
        attended = self.fusion(events, context)
        gate = nn.sigmoid(self.gate(jnp.concatenate([events.states, attended], axis=-1)))
        fused = Encoded(events.states + gate * attended, events.segments)
        return concatenate(context, fused), gate[..., 0]

    def encode(self, inputs: Mapping[str, Tokens]) -> Encoded:
        return self.fuse(inputs)[0]

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        (memory, gate), target = self.fuse(batch["inputs"]), batch["target"]
        terms = self.text_terms(self.decode(memory, target.tokens), target)
        is_token = batch["inputs"]["events"].segments > 0
        return {**terms, "closed": Term.over(1 - gate, is_token)}

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        return {"lm": 1.0, "closed": 0.01}

    @property
    def labels(self) -> Mapping[str, Any]:
        return {}  # Without EtriCA's sentence loss, no similarities need preparing.
