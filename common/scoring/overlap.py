"""BLEU and ROUGE, from 0 to 100. Their libraries take seconds to import, so they wait for use."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from common.scoring.output import Output
from common.scoring.tallies import Tallies, averaged
from common.text.stems import stem

Texts = Sequence[Sequence[str]]
"""Each text's tokens."""

_ROUGES = "rouge1", "rouge2", "rougeL"
_ORDERS = range(1, 5)


def bleu(predictions: Texts, references: Texts, suffix: str = "") -> Tallies:
    """NLTK's unsmoothed corpus BLEU-1 to 4."""
    from nltk.translate.bleu_score import modified_precision

    def counts(prediction: Sequence[str], reference: Sequence[str]) -> list[int]:
        shares = [modified_precision([reference], prediction, n) for n in _ORDERS]
        grams = [count for share in shares for count in (share.numerator, share.denominator)]
        return [len(prediction), len(reference), *grams]

    rows = np.array(list(map(counts, predictions, references)), float)
    return {f"bleu{n}{suffix}": rows[:, : 2 + 2 * n] for n in _ORDERS}


def rouge(outputs: Sequence[Output], inflating_weight: float | None = None) -> Tallies:
    """Stemmed F1. With a weight, also the ROUGE-L that py-rouge lets its ROUGE-W weight into."""
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.scoring import fmeasure
    from rouge_score.tokenize import tokenize

    stemmer = SimpleNamespace(stem=stem)  # The scorer's own, but remembering its answers.
    scorer = RougeScorer(
        _ROUGES, tokenizer=SimpleNamespace(tokenize=lambda x: tokenize(x, stemmer))
    )
    scores = [scorer.score(output.reference, output.prediction) for output in outputs]
    tallies = {name: averaged(100 * score[name].fmeasure for score in scores) for name in _ROUGES}
    if inflating_weight:
        raised = np.array([score["rougeL"][:2] for score in scores]) ** (1 / inflating_weight)
        tallies["rougeL_published"] = averaged(100 * fmeasure(*pair) for pair in raised)
    return tallies
