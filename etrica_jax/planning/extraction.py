"""Events: a sentence's root and its main arguments (appendix A.2 and A.3)."""

from collections.abc import Container, Sequence

from common.text.parser import Parse, map_parsed
from common.text.story import Story

_ROLES = {"prt", "neg", "agent", "dobj", "acomp", "ccomp", "xcomp"}


def extract_events(stories: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Returns one event for every sentence of each story."""
    return list(map_parsed(_events, stories, seconds_each=1e-4, tagged=False))


def plans_of(stories: Sequence[Story]) -> list[tuple[str, ...]]:
    """Returns each story's given events, or else those of its sentences after the first."""
    extracted = extract_events([s.sentences[1:] if s.plan is None else () for s in stories])
    return [story.plan or found for story, found in zip(stories, extracted, strict=True)]


def chains_of(stories: Sequence[Story]) -> list[tuple[str, ...]]:
    """Returns the event of each story's first sentence, and then its plan."""
    extracted = extract_events([s.sentences[:1] if s.plan else s.sentences for s in stories])
    return [(*found, *(story.plan or ())) for story, found in zip(stories, extracted, strict=True)]


def _events(sentences: Sequence[str], parses: Sequence[Parse]) -> tuple[str, ...]:
    return tuple(map(_event, parses))


def _event(words: Parse) -> str:
    def children(head: int, roles: Container[str]) -> list[int]:
        return [n for n, word in enumerate(words) if word.head == head and word.dependency in roles]

    root = next(index for index, word in enumerate(words) if word.head == index)
    arguments = children(root, _ROLES)
    # spaCy's agent is the word "by"; the paper's is the noun under it.
    agents = [noun for by in children(root, {"agent"}) for noun in children(by, {"pobj"})]
    return " ".join(words[index].text for index in sorted([root, *arguments, *agents]))
