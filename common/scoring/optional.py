"""METEOR, CIDEr and BERTScore, which `--metrics` adds. Each is its usual value times 100."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import numpy as np
from jaxtyping import Float

from common.base.errors import UserError
from common.scoring.output import Output, ngrams, words
from common.scoring.tallies import Tally, averaged
from common.text.stems import stem

METRICS = "meteor", "cider", "bertscore"
BERTSCORE_MODEL = "FacebookAI/roberta-large"
# The layers that BERTScore's authors chose, by their agreement with people on WMT16.
BERTSCORE_LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "distilroberta-base": 5,
    "bert-large-uncased": 18,
    "bert-base-uncased": 9,
    "bert-base-multilingual-cased": 9,
}

TokenVectors = Float[np.ndarray, "tokens width"]
"""Of one text, with its start and end marks."""

_CIDER_SIGMA = 6  # Words of difference in length.
_PAIRS_AT_A_TIME = 512


@functools.cache
def wordnet() -> Any:
    """Returns NLTK's WordNet, which METEOR asks for synonyms, with its answers remembered."""
    from nltk.corpus import wordnet  # Here, as importing NLTK takes seconds.

    try:
        return SimpleNamespace(synsets=functools.cache(wordnet.synsets))
    except LookupError:
        raise UserError("METEOR needs WordNet; run: python -m nltk.downloader wordnet") from None


def meteor(outputs: Sequence[Output]) -> Tally:
    """Returns NLTK's METEOR of each story, which matches words, stems and synonyms."""
    from nltk.translate.meteor_score import single_meteor_score

    matching = {"stemmer": SimpleNamespace(stem=stem), "wordnet": wordnet()}
    return averaged(
        100 * single_meteor_score(words(o.reference), words(o.prediction), **matching)
        for o in outputs
    )


def cider(outputs: Sequence[Output]) -> Tally:
    """Returns COCO's CIDEr-D of each story. The references say how rare each n-gram is."""
    pairs = [(words(output.prediction), words(output.reference)) for output in outputs]
    orders = range(1, 5)
    frequency = Counter(g for _, text in pairs for n in orders for g in set(ngrams(text, n)))

    def weights(text: Sequence[str], n: int) -> dict[tuple[str, ...], float]:
        return {
            gram: count * math.log(len(pairs) / max(frequency[gram], 1))
            for gram, count in Counter(ngrams(text, n)).items()
        }

    def clipped_cosine(prediction: Sequence[str], reference: Sequence[str], n: int) -> float:
        own, other = weights(prediction, n), weights(reference, n)
        shared = sum(min(own[gram], other[gram]) * other[gram] for gram in own if gram in other)
        return shared and shared / (math.hypot(*own.values()) * math.hypot(*other.values()))

    def of_story(prediction: Sequence[str], reference: Sequence[str]) -> float:
        penalty = math.exp(-(((len(prediction) - len(reference)) / _CIDER_SIGMA) ** 2) / 2)
        return 10 * penalty * fmean(clipped_cosine(prediction, reference, n) for n in orders)

    return averaged(100 * of_story(*pair) for pair in pairs)


def bertscore(
    encode: Callable[[Sequence[str]], Sequence[TokenVectors]], outputs: Sequence[Output]
) -> Tally:
    """Returns each story's BERTScore F1, without idf weights or rescaling."""
    scores: list[float] = []
    for start in range(0, len(outputs), _PAIRS_AT_A_TIME):
        some = outputs[start : start + _PAIRS_AT_A_TIME]
        vectors = encode([text for o in some for text in (o.prediction, o.reference)])
        scores += map(_greedy_f1, vectors[::2], vectors[1::2])
    return averaged(100 * score for score in scores)


def _greedy_f1(prediction: TokenVectors, reference: TokenVectors) -> float:
    if min(len(prediction), len(reference)) == 2:
        return 0
    own, other = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (prediction, reference))
    cosines = own @ other.T
    # The start and end marks may be matched, but are not counted.
    precision, recall = cosines.max(1)[1:-1].mean(), cosines.max(0)[1:-1].mean()
    return float(2 * precision * recall / (precision + recall))
