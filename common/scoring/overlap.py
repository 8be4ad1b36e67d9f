"""BLEU and ROUGE, from 0 to 100."""

import warnings
from collections.abc import Sequence
from statistics import fmean

from nltk.translate.bleu_score import corpus_bleu
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer

from common.text.forms import split_punctuation

_ROUGES = ("rouge1", "rouge2", "rougeL")


def bleu(predictions: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Corpus BLEU-1 to 4 over lower-cased words with punctuation split off, unsmoothed."""
    hypotheses = [split_punctuation(text.lower()).split() for text in predictions]
    targets = [[split_punctuation(text.lower()).split()] for text in references]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NLTK suggests smoothing whenever a score is zero.
        scores = corpus_bleu(targets, hypotheses, [(1 / n,) * n for n in range(1, 5)])
    return {f"bleu{n}": round(100.0 * score, 10) for n, score in enumerate(scores, 1)}


def rouge(predictions: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """The mean over stories of stemmed F1."""
    scorer = RougeScorer(_ROUGES, tokenizer=DefaultTokenizer(use_stemmer=True))
    scores = [scorer.score(*pair) for pair in zip(references, predictions, strict=True)]
    return {name: 100 * fmean(score[name].fmeasure for score in scores) for name in _ROUGES}
