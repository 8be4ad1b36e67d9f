"""Plans a story by a walk over the event graph."""

import itertools
import statistics
from collections.abc import Sequence

import numpy as np
import scipy
from jaxtyping import Float, Int

from common.text.names import MASKS
from etrica_jax.planning.event_graph import EventGraph, StoryPath, trigger_of

# Chosen to predict the triggers of validation stories.
_TOPICAL_SHARE = 0.2  # Of all counts, this much goes to the stories that are like the context.
_PACE = 1.5  # An edge counts e to this power less if it stood at the other end of its story.
_TRIGGER_DOUBT = 3000.0  # Edges that count this much in all are trusted as far as the back-off is.
_EVENT_DOUBT = 1000.0
_STRANGER = 0.05  # For an event that names a kind of person whom the context does not.

# Chosen by reading plans for validation stories.
_SHARPNESS = 3.0  # Most of the chance lies thinly on edges that have nothing to do with the story.
_REPEATED_EVENT = 0.001
_REPEATED_TRIGGER = 0.3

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

    def walk(
        self,
        start: StoryPath,
        length: int,
        rng: np.random.Generator,
        done: int = 0,
        may_repeat: bool = True,
    ) -> list[str]:
        """Returns the events that follow `start`, which has `done` of a plan of this `length`.

        No weight is zero, so it never dead-ends. Without `may_repeat`, it repeats only if it must.
        """
        events, relevance = list(start.events), self.relevance(start.words)
        for progress in progress_of(length)[done:]:
            weights = self.chances(relevance, events[-1], progress) ** _SHARPNESS
            ids, triggers = zip(*map(self._find, events), strict=True)
            weights[np.isin(self._targets, ids)] *= _REPEATED_EVENT if may_repeat else 1e-100
            weights[np.isin(self.target_triggers, triggers)] *= _REPEATED_TRIGGER
            events.append(self.events[rng.choice(self._targets, p=weights / weights.sum())])
        return events[len(start.events) :]

    def commonest_triggers(self) -> list[str]:
        """Returns the plan that the triggers' frequency alone suggests, for any story."""
        triggers = list(self.trigger_ids)
        ranked = np.argsort(-np.bincount(self.target_triggers), kind="stable")
        return [triggers[number] for number in ranked[: self.usual_length]]

    def relevance(self, words: Sequence[str]) -> Edges:
        """Returns how much each edge counts after a context with these words."""
        context = np.zeros(len(self._rarity))
        known = [self._word_ids[word] for word in words if word in self._word_ids]
        context[known] = self._rarity[known]
        likeness = (self._topics @ context)[self._stories] ** 2
        counts = 1 - _TOPICAL_SHARE + _TOPICAL_SHARE * likeness / (likeness.mean() or 1)
        for mask in set(MASKS) - set(words):
            counts[self._naming[mask][self._targets]] *= _STRANGER
        return counts

    def chances(self, relevance: Edges, event: str, progress: float) -> Edges:
        """Returns, for each edge, the probability that its target follows `event`."""
        source, trigger = self._find(event)
        counts = relevance * np.exp(-_PACE * np.abs(self._progress - progress))
        counts /= counts.mean()
        # The edges from this event back off to those from its trigger, and those to all edges.
        chances = counts / counts.sum()
        for leaving, doubt in (
            (self._source_triggers == trigger, _TRIGGER_DOUBT),
            (self._sources == source, _EVENT_DOUBT),
        ):
            chances = (counts * leaving + doubt * chances) / (counts[leaving].sum() + doubt)
        return chances

    def _find(self, event: str) -> tuple[int, int]:
        """Returns the event's id and its trigger's, or -1 for one that training did not have."""
        return self._event_ids.get(event, -1), self.trigger_ids.get(trigger_of(event), -1)


def _ids(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def progress_of(length: int) -> Float[np.ndarray, " length"]:
    """Returns how far through a plan each of its events is. The last is at 1."""
    return np.linspace(1, 0, length)[::-1]


def _tf_idf(
    topics: Sequence[Sequence[int]], size: int
) -> tuple[Float[np.ndarray, " words"], "scipy.sparse.csr_array"]:
    """Returns each word's inverse document frequency, and each story as a unit vector of those."""
    words: Int[np.ndarray, " n"] = np.array([word for topic in topics for word in topic], int)
    stories = np.repeat(np.arange(len(topics)), list(map(len, topics)))
    rarity = np.log((len(topics) + 1) / np.bincount(words, minlength=size))
    norms = np.sqrt(np.bincount(stories, rarity[words] ** 2))
    entries = rarity[words] / norms[stories], (stories, words)
    return rarity, scipy.sparse.csr_array(entries, shape=(len(topics), size))
