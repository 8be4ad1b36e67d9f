"""The labels of the two auxiliary tasks (section 3.4)."""

import functools

from spacy.tokens import Doc, Token
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from common.text.forms import join_tokens

_NEUTRAL_BAND = 0.05  # The threshold that VADER's authors recommend.
_analyser = functools.cache(SentimentIntensityAnalyzer)


def sentiment(ending: str) -> str:
    compound = _analyser().polarity_scores(join_tokens(ending))["compound"]
    if abs(compound) < _NEUTRAL_BAND:
        return "neutral"
    return "positive" if compound > 0 else "negative"


def clue_tokens(sentence: Doc) -> list[Token]:
    """The two words with the most dependency arcs. Of equals, the earlier wins."""

    def degree(word: Token) -> int:
        return word.n_lefts + word.n_rights + (word.head.i != word.i)

    return sorted((word for word in sentence if not word.is_punct), key=degree, reverse=True)[:2]
