"""The event graph of appendix A.3: events are nodes, and neighbours in a story are edges."""

import functools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from common.base.workers import in_workers
from common.text.forms import TextForm
from common.text.stems import stem

EVENT_GRAPH = "event_graph.json"

_NEGATIONS = frozenset(["n't", "not", "never", "no"])


class StoryPath(NamedTuple):
    """A story's way through the graph, in the corpus' form."""

    words: list[str]
    """These tell what it is about: the stems of its text so far, once each."""
    events: list[str]

    @classmethod
    def of(cls, text: str, events: Sequence[str], form: TextForm) -> "StoryPath":
        corpus_events = list(map(form.to_corpus, events))
        words = re.findall(r"\[[A-Z]+\]|\w+", form.to_corpus(text))
        return cls(sorted({x if x.startswith("[") else stem(x) for x in words}), corpus_events)


@dataclass(frozen=True)
class EventGraph:
    """An edge's count is the number of times that the paths take it.

    The paths are kept apart so that an edge can count for more when its story is like the context.
    """

    events: list[str]
    words: list[str]
    paths: list[list[int]]
    """Each training story's `events`, from that of its first sentence on."""
    topics: list[list[int]]
    """Each training story's `words`."""

    @classmethod
    def of(cls, stories: Sequence[StoryPath]) -> "EventGraph":
        events, paths = _numbered(story.events for story in stories)
        words, topics = _numbered(story.words for story in stories)
        return cls(events, words, paths, topics)

    @classmethod
    def from_json(cls, text: str) -> "EventGraph":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(vars(self), separators=(",", ":"))


def story_paths(
    stories: Sequence[Sequence[str]], chains: Sequence[Sequence[str]], form: TextForm
) -> list[StoryPath]:
    """Returns each story's path, found on every core from its sentences and its events."""
    pairs = list(zip(stories, chains, strict=True))
    return list(in_workers(functools.partial(_path, form), pairs, seconds_each=5e-4))


def _path(form: TextForm, story: tuple[Sequence[str], Sequence[str]]) -> StoryPath:
    sentences, chain = story
    return StoryPath.of(" ".join(sentences), chain, form)


def trigger_of(event: str) -> str:
    """Returns the event's verb, from its text alone, since given events come without a parse."""
    words = re.sub(r"\Bn't", " n't", event.lower()).split()
    return next((word for word in words if word not in _NEGATIONS), words[0])


def _numbered(lists: Iterable[Sequence[str]]) -> tuple[list[str], list[list[int]]]:
    numbers: dict[str, int] = {}
    numbered = [[numbers.setdefault(name, len(numbers)) for name in names] for names in lists]
    return list(numbers), numbered
