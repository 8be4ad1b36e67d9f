"""The labels of the two auxiliary tasks (section 3.4)."""

import functools
from collections import Counter

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from common.text.forms import join_tokens
from common.text.parser import Parse, Word

_NEUTRAL_BAND = 0.05  # The threshold that VADER's authors recommend.
_analyser = functools.cache(SentimentIntensityAnalyzer)


def sentiment(ending: str) -> str:
    compound = _analyser().polarity_scores(join_tokens(ending))["compound"]
    if abs(compound) < _NEUTRAL_BAND:
        return "neutral"
    return "positive" if compound > 0 else "negative"


def clue_tokens(sentence: Parse) -> list[Word]:
    """The two words with the most dependency arcs. Of equals, the earlier wins."""
    arcs = [(index, word.head) for index, word in enumerate(sentence) if word.head != index]
    degrees = Counter(end for arc in arcs for end in arc)
    indices = (index for index, word in enumerate(sentence) if not word.is_punctuation)
    return [sentence[index] for index in sorted(indices, key=lambda n: -degrees[n])[:2]]
