"""Chooses among a story's samples, without the reference: minimum Bayes risk."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from common.scoring.adherence import share_carried_out
from common.scoring.output import ngrams

# Not tuned: most samples carry out their whole plan. Agreement and adherence both run from 0 to 1.
_ADHERENCE_WEIGHT = 0.2


@dataclass(frozen=True)
class Reranker:
    """Chooses the candidate that agrees most with the others, and with the story's plan."""

    decode: Callable[[Iterable[int]], str]
    plans: Sequence[Sequence[str]] = ()
    """Each story's events, in the form that `decode` gives."""

    def __call__(self, story: int, candidates: Int[np.ndarray, "candidates length"]) -> int:
        if len(candidates) == 1:
            return 0
        texts = list(map(self.decode, candidates))
        merits = agreement(texts)
        if self.plans:
            shares = [share_carried_out(self.plans[story], text) for text in texts]
            merits += _ADHERENCE_WEIGHT * np.array(shares)
        return int(np.where([bool(text) for text in texts], merits, -1).argmax())


def bare_words(text: str) -> tuple[str, ...]:
    """Returns the words without their capitals and marks."""
    return tuple(re.findall(r"\w+", text.lower()))


def agreement(texts: Sequence[str]) -> Float[np.ndarray, " texts"]:
    """Returns each text's mean F1 with the others, over words and pairs of words."""
    words = list(map(bare_words, texts))
    totals = np.zeros(len(texts))
    for n in (1, 2):
        grams = [Counter(ngrams(x, n)) for x in words]
        for (i, one), (j, other) in itertools.combinations(enumerate(grams), 2):
            totals[[i, j]] += 2 * (one & other).total() / max(one.total() + other.total(), 1)
    return totals / (2 * (len(texts) - 1))
