"""Plans a story by a walk over the event graph."""

import itertools
import statistics
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from common.text.names import MASKS
from etrica_jax.event_graph import EventGraph, StoryPath, trigger_of

# All chosen on validation stories.
_FOCUS = 10.0  # An edge counts e to this power more if its story is about just what the context is.
_PACE = 2.0  # And e to this power less if it stood at the other end of its story.
_TRIGGER_DOUBT = 300.0  # Edges that count this much in all are trusted as far as the back-off is.
_EVENT_DOUBT = 100.0
_REPEATED_EVENT = 0.001
_REPEATED_TRIGGER = 0.3
_STRANGER = 0.05  # For an event that names a kind of person whom the context does not.

Edges = Float[np.ndarray, " edges"]
"""A number for each step of each training story."""


class Planner:
    def __init__(self, graph: EventGraph) -> None:
        self.events = graph.events
        self.usual_length = statistics.mode(len(path) - 1 for path in graph.paths)
        self._event_ids, self._word_ids = _ids(graph.events), _ids(graph.words)
        triggers = list(map(trigger_of, graph.events))
        self.trigger_ids = _ids(list(dict.fromkeys(triggers)))
        self._triggers = np.array([self.trigger_ids[trigger] for trigger in triggers])
        self._naming = {mask: np.array([mask in x for x in graph.events]) for mask in MASKS}

        lengths = [len(path) - 1 for path in graph.paths]
        self._stories = np.repeat(np.arange(len(lengths)), lengths)
        self._progress = np.concatenate([progress_of(length) for length in lengths])
        edges = np.array([edge for path in graph.paths for edge in itertools.pairwise(path)])
        self._sources, self._targets = edges.T
        self._source_triggers, self.target_triggers = self._triggers[edges.T]
        self._rarity, self._topics = _tf_idf(graph.topics, len(graph.words))

    def walk(self, start: StoryPath, length: int, rng: np.random.Generator) -> list[str]:
        """`length` events to follow those of `start`."""
        events, relevance = list(start.events), self.relevance(start.words)
        for progress in progress_of(length):
            chances = self.chances(relevance, events, progress)
            events.append(self.events[rng.choice(self._targets, p=chances)])
        return events[len(start.events) :]

    def relevance(self, words: Sequence[str]) -> Edges:
        """How much each edge counts after a context with these words."""
        context = np.zeros(len(self._rarity))
        known = [self._word_ids[word] for word in words if word in self._word_ids]
        context[known] = self._rarity[known]
        cosines = self._topics @ context / (np.linalg.norm(context) or 1)
        counts = np.exp(_FOCUS * cosines)[self._stories]
        for mask in set(MASKS) - set(words):
            counts[self._naming[mask][self._targets]] *= _STRANGER
        return counts

    def chances(self, relevance: Edges, events: Sequence[str], progress: float) -> Edges:
        """Of taking each edge's target next. None is zero, so a walk never dead-ends."""
        ids = [self._event_ids.get(event, -1) for event in events]
        triggers = [self.trigger_ids.get(trigger_of(event), -1) for event in events]
        counts = relevance * np.exp(-_PACE * np.abs(self._progress - progress))
        counts /= counts.mean()
        # The edges from this event back off to those from its trigger, and those to all edges.
        chances = counts / counts.sum()
        for leaving, doubt in (
            (self._source_triggers == triggers[-1], _TRIGGER_DOUBT),
            (self._sources == ids[-1], _EVENT_DOUBT),
        ):
            chances = (counts * leaving + doubt * chances) / (counts[leaving].sum() + doubt)
        chances[np.isin(self._targets, ids)] *= _REPEATED_EVENT
        chances[np.isin(self.target_triggers, triggers)] *= _REPEATED_TRIGGER
        return chances / chances.sum()


def _ids(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def progress_of(length: int) -> Float[np.ndarray, " length"]:
    """How far through a plan each of its events is: the last is at 1."""
    return np.linspace(1, 0, length)[::-1]


def _tf_idf(
    topics: Sequence[Sequence[int]], size: int
) -> tuple[Float[np.ndarray, " words"], sparse.csr_array]:
    """Each word's inverse document frequency, and each story as a unit vector of those."""
    words: Int[np.ndarray, " n"] = np.array([word for topic in topics for word in topic], int)
    stories = np.repeat(np.arange(len(topics)), list(map(len, topics)))
    rarity = np.log((len(topics) + 1) / np.bincount(words, minlength=size))
    norms = np.sqrt(np.bincount(stories, rarity[words] ** 2))
    entries = rarity[words] / norms[stories], (stories, words)
    return rarity, sparse.csr_array(entries, shape=(len(topics), size))
