"""EtriCA's batches and loss."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from common.data.batches import Batch
from common.data.examples import Lengths
from common.data.rows import Rows
from common.nn.decoding import SpecialTokens
from common.nn.losses import Term, Terms
from common.nn.params import Params
from common.nn.transformer import States
from etrica_jax.data.features import Sentences, order_terms, shuffled_split, similarity_loss
from etrica_jax.models.etrica import STREAMS, Etrica


@dataclass(frozen=True)
class EtricaTask:
    model: Etrica
    special: SpecialTokens
    max_sentences: int = 1
    """The most sentences with known similarities that any story has."""
    table = None

    @property
    def coefficients(self) -> Mapping[str, float]:
        config = self.model.config
        weights = {"lm": 1.0, "sentence": config.sentence_weight, "order": config.order_weight}
        return {name: weight for name, weight in weights.items() if weight}  # Equation 12.

    def lengths(self, features: Lengths) -> Lengths:
        lengths = {"target": features["target"] - 1}
        for stream, parts in STREAMS[self.model.config.inputs].items():
            lengths[stream] = np.sum([features[part] for part in parts], axis=0)
        return lengths

    def collate(self, rows: Rows, widths: Mapping[str, int]) -> Batch:
        config, special = self.model.config, self.special
        vocab_size = config.bart.vocab_size

        def for_decoder(rows: Rows) -> Batch:
            target = rows.target(widths["target"], vocab_size, len(special.prefix))
            sentences = Sentences.of(rows, target, special.separators[0], self.max_sentences)
            return {"target": target, "sentences": sentences}

        inputs = {
            stream: rows.tokens(parts, widths[stream], vocab_size)
            for stream, parts in STREAMS[config.inputs].items()
        }
        batch = {"inputs": inputs, **for_decoder(rows)}
        if config.order_weight:
            batch["shuffled"] = for_decoder(Rows(shuffled_split(rows.split, special), rows.places))
        return batch

    def terms(self, params: Params, batch: Batch, dropout_key: PRNGKeyArray | None) -> Terms:
        rngs = {} if dropout_key is None else {"dropout": dropout_key}
        model, target = self.model.bind({"params": params}, rngs=rngs), batch["target"]
        memory = model.encode(batch["inputs"])
        states = model.decode(memory, target.tokens)  # Equation 7.
        losses = model.losses(states, target.labels)  # Equation 8.
        terms = _sentence_terms(model, states, batch["sentences"])
        if wrong := batch.get("shuffled"):  # The same encoding, and no language-model loss.
            states = model.decode(memory, wrong["target"].tokens)
            terms = jax.tree.map(jnp.add, terms, _sentence_terms(model, states, wrong["sentences"]))
        return {
            "lm": Term.over(losses, target.scored),  # Equation 10.
            "words": Term.over(losses, target.scored & self.special.is_word(target.labels)),
            **terms,
        }


def _sentence_terms(model: Etrica, states: States, sentences: Sentences) -> Terms:
    def after_sentences(offset: int) -> Float[Array, "rows slots n width"]:
        picked = jax.vmap(lambda row, at: row[at])(states, sentences.separators + offset)
        return picked.astype(jnp.float32)

    terms, config = {}, model.config
    if config.sentence_weight:
        predicted = model.similarities(after_sentences(0))
        terms["sentence"] = similarity_loss(predicted, sentences, config.sentence_margin)
    if config.order_weight:
        terms |= order_terms(model.order(after_sentences(1)), sentences)
    return terms
