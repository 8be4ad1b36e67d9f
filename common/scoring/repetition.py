"""How much stories repeat themselves and each other, as shares from 0 to 1."""

from collections.abc import Sequence
from statistics import fmean

from common.scoring.output import ngrams
from common.scoring.overlap import Texts
from common.scoring.tallies import Tally, averaged


def lr2(texts: Texts) -> Tally:
    """The stories in which some 4-gram occurs twice."""
    return averaged(len(set(ngrams(text, 4))) < len(text) - 3 for text in texts)


def distinct4(texts: Texts) -> float:
    """Distinct 4-grams over all 4-grams, in all the stories together."""
    grams = [gram for text in texts for gram in ngrams(text, 4)]
    return len(set(grams)) / max(len(grams), 1)


def repetition(given: Sequence[str], written: Sequence[str], size: int) -> list[float]:
    """Each written sentence's share of n-grams that an earlier one has, averaged over those."""
    grams = [set(ngrams(sentence.split(), size)) for sentence in (*given, *written)]
    return [
        fmean([len(own & earlier) for earlier in grams[:place]] or [0]) / max(len(own), 1)
        for place, own in enumerate(grams[len(given) :], len(given))
    ]
