"""The scores that count n-grams: overlap with the reference, variety and repetition."""

import functools
from collections.abc import Sequence
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import numpy as np

from common.scoring.output import ngrams
from common.scoring.tallies import Tallies, Tally, averaged
from common.text.stems import stem

Texts = Sequence[Sequence[str]]
"""Each text's tokens."""

_ROUGES = "rouge1", "rouge2", "rougeL"
_ORDERS = range(1, 5)


def bleu(predictions: Texts, references: Texts, suffix: str = "") -> Tallies:
    """Returns the counts for NLTK's unsmoothed corpus BLEU-1 to 4."""
    from nltk.translate.bleu_score import modified_precision

    def counts(prediction: Sequence[str], reference: Sequence[str]) -> list[int]:
        shares = [modified_precision([reference], prediction, n) for n in _ORDERS]
        grams = [count for share in shares for count in (share.numerator, share.denominator)]
        return [len(prediction), len(reference), *grams]

    rows = np.array(list(map(counts, predictions, references)), float)
    return {f"bleu{n}{suffix}": rows[:, : 2 + 2 * n] for n in _ORDERS}


def rouge(
    predictions: Sequence[str], references: Sequence[str], suffix: str = "", weight: float = 1
) -> Tallies:
    """Returns stemmed F1. ROUGE-L's precision and recall are raised to 1 / `weight` (py-rouge)."""
    pairs = np.array(list(map(_rouges, predictions, references)))
    pairs[:, -1] **= 1 / weight
    precision, recall = pairs.T
    f1 = 200 * precision * recall / np.maximum(precision + recall, 1e-12)
    return {name + suffix: averaged(own) for name, own in zip(_ROUGES, f1, strict=True)}


@functools.lru_cache(1 << 15)  # SHGN's procedure asks again, with its weight.
def _rouges(prediction: str, reference: str) -> list[tuple[float, float]]:
    """Returns the precision and recall of each kind."""
    scores = _scorer().score(reference, prediction)
    return [scores[name][:2] for name in _ROUGES]


@functools.cache
def _scorer() -> Any:
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenize import tokenize

    stemmer = SimpleNamespace(stem=stem)  # The scorer's own, but remembering its answers.
    return RougeScorer(_ROUGES, tokenizer=SimpleNamespace(tokenize=lambda x: tokenize(x, stemmer)))


def lr2(texts: Texts) -> Tally:
    """Returns, for each story, whether some 4-gram occurs twice in it."""
    return averaged(len(set(ngrams(text, 4))) < len(text) - 3 for text in texts)


def distinct4(texts: Texts) -> float:
    """Returns distinct 4-grams over all 4-grams, in all the stories together."""
    grams = [gram for text in texts for gram in ngrams(text, 4)]
    return len(set(grams)) / max(len(grams), 1)


def repetition(given: Sequence[str], written: Sequence[str], size: int) -> list[float]:
    """Returns each written sentence's mean share of n-grams in common with an earlier one."""
    grams = [set(ngrams(sentence.split(), size)) for sentence in (*given, *written)]
    return [
        fmean([len(own & earlier) for earlier in grams[:place]] or [0]) / max(len(own), 1)
        for place, own in enumerate(grams[len(given) :], len(given))
    ]
