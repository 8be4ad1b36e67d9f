"""Scores a system's text against references."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from common.cache import fingerprint
from common.errors import require
from common.scoring import published
from common.scoring.adherence import adherence
from common.scoring.output import Output, words
from common.scoring.overlap import Texts, bleu, rouge
from common.scoring.relatedness import Embed, relatedness
from common.scoring.repetition import distinct4, lr2, repetition
from common.scoring.tallies import Tallies, averaged, by_place, value_of
from common.text.names import MASK
from common.text.tokenizer import Tokenizer

log = logging.getLogger("storygen")

# Raise the version whenever the same texts would get other scores.
_PROCEDURE = "v1|bleu:corpus,lower,punctuation-split|rouge:stemmed-f1"
_MARKS_OF_FORM = {"name masks": MASK, "split clitics": re.compile(r"\w (?:n't|'s)\b")}


@dataclass(frozen=True)
class Scored:
    outputs: Sequence[Output]
    tallies: Tallies = field(default_factory=dict)
    """The scores that are sums over stories, and so have intervals and significance."""
    others: dict[str, Any] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, Any]:
        summed = {name: float(value_of(name, rows.sum(0))) for name, rows in self.tallies.items()}
        return summed | self.others

    def add_tokens(self, predictions: Texts, references: Texts, suffix: str = "") -> None:
        self.tallies.update(bleu(predictions, references, suffix))
        self.tallies[f"lr2{suffix}"] = lr2(predictions)
        self.others[f"distinct4{suffix}"] = distinct4(predictions)

    def add_by_sentence(self, name: str, values: Sequence[Sequence[float]]) -> None:
        """An empty story scores zero, and one too short to have a value is left out.

        If most are too short, as endings are for coherence, there is no score.
        """
        if 2 * sum(map(bool, values)) >= sum(bool(o.prediction.strip()) for o in self.outputs) > 0:
            self.others[f"{name}_by_sentence"] = by_place(values)
            self.tallies[name] = averaged(
                fmean(own) if own else None if output.prediction.strip() else 0
                for own, output in zip(values, self.outputs, strict=True)
            )


@dataclass(frozen=True)
class Scorer:
    paper: str
    """`etrica` or `shgn`: whose procedure the `_published` scores follow."""
    tokenizer: Tokenizer | None = None
    """BART's, without which EtriCA's procedure is left out."""
    embedders: Mapping[str, Embed] = field(default_factory=dict)
    """For coherence and relevance, by the suffix of their names."""

    def signature(self, outputs: Sequence[Output]) -> str:
        references = fingerprint([words(output.reference) for output in outputs])[:12]
        return f"{_PROCEDURE}|published:{self.paper}|references:{references}"

    def score(self, outputs: Sequence[Output]) -> Scored:
        require(outputs, "there are no references to score against")
        scored, is_shgn = Scored(outputs), self.paper == "shgn"
        predictions, references = [o.prediction for o in outputs], [o.reference for o in outputs]
        scored.add_tokens(list(map(words, predictions)), list(map(words, references)))
        scored.tallies.update(rouge(outputs, published.SHGN_ROUGE_WEIGHT if is_shgn else None))
        if outputs[0].events:
            scored.tallies["event_adherence"] = adherence(outputs)
        if outputs[0].context is not None:
            scored.add_by_sentence("repetition", repetition(outputs, 3))
            if not is_shgn:
                scored.add_by_sentence("repetition_published", repetition(outputs, 2))
        for suffix, embed in self.embedders.items():
            for name, values in relatedness(outputs, embed).items():
                scored.add_by_sentence(name + suffix, values)
        if is_shgn:
            scored.tallies.update(published.shgn_bleu(outputs))
        elif self.tokenizer:
            sides = (published.etrica_tokens(x, self.tokenizer) for x in (predictions, references))
            scored.add_tokens(next(sides), next(sides), "_published")
        return scored

    def score_instead(self, outputs: Sequence[Output], predictions: Sequence[str]) -> Scored:
        """Another system, on the same stories."""
        pairs = zip(outputs, predictions, strict=True)
        return self.score([replace(output, prediction=text) for output, text in pairs])


def warn_of_mixed_forms(sides: Mapping[str, Sequence[str]]) -> None:
    for mark, pattern in _MARKS_OF_FORM.items():
        having = [name for name, texts in sides.items() if any(map(pattern.search, texts))]
        if 0 < len(having) < len(sides):
            log.warning("only %s have %s; all should be in one form", " and ".join(having), mark)
