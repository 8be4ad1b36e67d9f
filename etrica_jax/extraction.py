"""Events: a sentence's root and its main arguments (appendix A.2 and A.3)."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from common.text.parser import parse, surface
from common.text.story import Story

if TYPE_CHECKING:
    from spacy.tokens import Doc

_ROLES = {"prt", "neg", "agent", "dobj", "acomp", "ccomp", "xcomp"}


def extract_events(stories: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """One event for every sentence of each story."""
    docs = parse([sentence for story in stories for sentence in story], tagged=False)
    events = iter([_event(doc) for doc in docs])
    return [tuple(itertools.islice(events, len(story))) for story in stories]


def plans_of(stories: Sequence[Story]) -> list[tuple[str, ...]]:
    """Each story's given events, or else those of its sentences after the first."""
    extracted = extract_events([s.sentences[1:] if s.plan is None else () for s in stories])
    return [story.plan or found for story, found in zip(stories, extracted, strict=True)]


def chains_of(stories: Sequence[Story]) -> list[tuple[str, ...]]:
    """The event of each story's first sentence, and then its plan."""
    extracted = extract_events([s.sentences[:1] if s.plan else s.sentences for s in stories])
    return [(*found, *(story.plan or ())) for story, found in zip(stories, extracted, strict=True)]


def _event(sentence: "Doc") -> str:
    root = sentence[:].root
    arguments = [child for child in root.children if child.dep_ in _ROLES]
    # spaCy's agent is the word "by"; the paper's is the noun under it.
    agents = [
        noun
        for argument in arguments
        if argument.dep_ == "agent"
        for noun in argument.children
        if noun.dep_ == "pobj"
    ]
    indices = sorted(token.i for token in (root, *arguments, *agents))
    return " ".join(surface(sentence, index) for index in indices)
