"""Chooses a story's knowledge nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from spacy.lang.en.stop_words import STOP_WORDS

from common.base.cache import fingerprint
from common.text.parser import Parse
from shgn_jax.graphs.knowledge import Knowledge

Links = dict[str, list[int]]
"""For each word or concept, the sentences that it is joined to."""

_CONTENT_WORDS = {"NOUN", "VERB", "ADJ", "ADV"}
_WELL_KNOWN = 5  # Neighbours.


def find_concepts(knowledge: Knowledge, sentences: Sequence[Parse], limit: int) -> Links:
    """Returns the best concepts that are one hop from words of more than one sentence.

    A concept ranks higher the more sentences and different lemmas reach it, and lower the more
    neighbours it has, since a hub such as "person" is close to any story.
    """
    lemmas = [
        {word.lemma.lower() for word in words if word.part_of_speech in _CONTENT_WORDS} - STOP_WORDS
        for words in sentences
    ]

    def neighbours(of: set[str]) -> np.ndarray:
        return np.concatenate([np.zeros(0, np.int32), *map(knowledge.neighbours, of)])

    concepts, lemma_counts = np.unique(neighbours(set().union(*lemmas)), return_counts=True)
    reached = np.stack([np.isin(concepts, neighbours(own)) for own in lemmas], axis=1)
    degrees = knowledge.degrees(concepts)
    scores = lemma_counts * reached.sum(1) / np.log(10 + degrees)
    # A repeated "dog" reaches all its neighbours from two sentences, down to the rarest breed.
    tiers = np.select([lemma_counts > 1, degrees >= _WELL_KNOWN], [0, 1], default=2)
    links: Links = {}
    for index in np.lexsort((-scores, tiers)):
        if len(links) == limit:
            break
        if reached[index].sum() > 1 and (name := knowledge[concepts[index]]) not in STOP_WORDS:
            links[name] = np.flatnonzero(reached[index]).tolist()
    return links


@dataclass(frozen=True)
class Donors:
    """The concepts of some training stories, which the `shuffled_knowledge` control hands out."""

    concepts: dict[str, Links]
    """Each story's concepts are under its `key`."""

    @staticmethod
    def key(context: Sequence[str]) -> str:
        return fingerprint(list(context))[:12]

    def concepts_for(self, context: Sequence[str]) -> Links:
        """Returns another story's concepts, chosen by this text so as to be alike in any batch."""
        own, keys = self.key(context), list(self.concepts)
        index = int(own, 16) % len(keys)
        donor = keys[index - 1] if keys[index] == own else keys[index]
        return {
            concept: sorted({sentence % len(context) for sentence in sentences})
            for concept, sentences in self.concepts[donor].items()
        }
