"""SHGN's batches and loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import optax
from jaxtyping import PRNGKeyArray

from common.data.batches import Batch
from common.data.examples import Lengths
from common.data.rows import Rows
from common.nn.decoding import SpecialTokens
from common.nn.losses import Term, Terms
from common.nn.params import Params
from shgn_jax.data.features import pack_graphs
from shgn_jax.models.shgn import Inputs, Shgn


@dataclass(frozen=True)
class ShgnTask:
    model: Shgn
    special: SpecialTokens
    table: np.ndarray = field(compare=False, repr=False)
    """The features of each distinct node text. Examples hold indices into it."""

    @property
    def coefficients(self) -> Mapping[str, float]:
        """Equation 18."""
        config = self.model.config
        auxiliary = {"sentiment": config.sentiment_weight, "clue": config.clue_weight}
        return {"ending": 1 - sum(auxiliary.values()), **{n: w for n, w in auxiliary.items() if w}}

    def lengths(self, features: Lengths) -> Lengths:
        config = self.model.config
        streams = ["context"] if config.text_encoder else []
        if config.graph:
            streams += [kind for kind in config.graph.node_types if kind != "global"] + ["edges"]
        return {"target": features["target"] - 1, **{name: features[name] for name in streams}}

    def collate(self, rows: Rows, widths: Mapping[str, int]) -> Batch:
        config, prefix_length = self.model.config, len(self.special.prefix)
        graph, context, slots = None, None, rows.places.shape[1]
        segments: dict[str, np.ndarray] = {}
        if config.graph:
            room = {**widths, "global": slots}
            node_widths = {kind: room[kind] for kind in config.graph.node_types}
            graph, segments = pack_graphs(rows, node_widths, widths["edges"])
        if config.text_encoder:
            context = rows.tokens(("context",), widths["context"], config.vocab_size)
        batch = {
            "inputs": Inputs(graph, segments, context),
            "target": rows.target(widths["target"], config.vocab_size, prefix_length),
            "sentiments": rows.lay_out("sentiment", slots),
            "filled": rows.places >= 0,
        }
        if config.clue_weight:
            batch["clues"] = rows.lay_out("clues", widths["word"])
        return batch

    def terms(self, params: Params, batch: Batch, dropout_key: PRNGKeyArray | None) -> Terms:
        rngs = {} if dropout_key is None else {"dropout": dropout_key}
        model = self.model.bind({"params": params}, rngs=rngs)
        inputs, target, filled = batch["inputs"], batch["target"], batch["filled"]
        nodes = model.read_graph(inputs)
        states = model.decode(model.memory(nodes, inputs.context), target.tokens)  # 10 and 11.
        words = Term.over(model.losses(states, target.labels), target.scored)  # Equation 12.
        # Equation 13 sums over an ending's tokens, so its mean is over stories.
        terms = {"ending": Term(words.total, filled.sum(dtype=np.float32)), "words": words}
        if model.config.sentiment_weight:
            labels = batch["sentiments"]
            logits = model.sentiment(nodes["sentence"], slots=labels.shape[1])
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
            terms["sentiment"] = Term.over(losses, filled)  # Equation 15.
            terms["sentiment_accuracy"] = Term.over(logits.argmax(-1) == labels, filled)
        if model.config.clue_weight:
            logits, labels = model.clues(nodes["word"]), batch["clues"]
            real = nodes["word"].segments > 0
            losses = optax.sigmoid_binary_cross_entropy(logits, labels)
            terms["clue"] = Term.over(losses, real)  # Equation 16.
            terms["clue_accuracy"] = Term.over((logits > 0) == labels, real)
        return terms
