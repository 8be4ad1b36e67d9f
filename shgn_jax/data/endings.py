"""Tells a story's context from its ending, and labels the ending. It imports no JAX."""

import functools
from collections.abc import Sequence

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from common.base.errors import require
from common.text.forms import join_tokens
from common.text.sentences import split_sentences
from common.text.story import Story

_NEUTRAL_BAND = 0.05  # The threshold that VADER's authors recommend.
_analyser = functools.cache(SentimentIntensityAnalyzer)


def sentiment(ending: str) -> str:
    """Returns the label of the sentiment task (section 3.4)."""
    compound = _analyser().polarity_scores(join_tokens(ending))["compound"]
    if abs(compound) < _NEUTRAL_BAND:
        return "neutral"
    return "positive" if compound > 0 else "negative"


def context_of(story: Story, drop_ending: bool) -> tuple[str, ...]:
    """Returns every sentence, but the last if the layout or the user says that it is the ending."""
    context = story.sentences[:-1] if story.ending_marked or drop_ending else story.sentences
    require(context, f"{story.origin}: has no sentence before its ending")
    return context


def unfinished(context: str | Sequence[str], origin: str = "the context") -> Story:
    """Returns the story with this context, and an ending that is still empty."""
    sentences = split_sentences(context) if isinstance(context, str) else context
    require(sentences and all(map(str.strip, sentences)), f"{origin} is empty, or a sentence is")
    return Story((*sentences, ""), origin)
