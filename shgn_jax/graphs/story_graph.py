"""Builds a story's heterogeneous graph (section 3.2), from its context alone."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from common.text.forms import join_tokens, lower
from common.text.parser import Parse, Word, map_parsed
from shgn_jax.graphs.concepts import Donors, Links, find_concepts
from shgn_jax.graphs.knowledge import Knowledge
from shgn_jax.graphs.schema import EDGE_TYPES, NODE_TYPES, GraphSettings, edge_name

if TYPE_CHECKING:
    import jraph

_DONORS = 4096


@dataclass(frozen=True)
class StoryGraph:
    sentences: list[str]
    words: Links
    concepts: Links
    clue_words: list[str]
    has_global: bool

    @property
    def texts(self) -> dict[str, list[str]]:
        """The texts of each type's nodes."""
        global_texts = [""] if self.has_global else []
        texts = global_texts, self.sentences, list(self.words), list(self.concepts)
        return dict(zip(NODE_TYPES, texts, strict=True))

    @property
    def edges(self) -> dict[tuple[str, str], list[tuple[int, int]]]:
        """For each edge type, (source, target) pairs, each an index among its own type's nodes."""
        every_sentence = list(range(len(self.sentences)))
        joined = {
            "global": [every_sentence] if self.has_global else [],
            "word": list(self.words.values()),
            "knowledge": list(self.concepts.values()),
        }
        edges = {("sentence", "sentence"): list(itertools.pairwise(every_sentence))}
        for kind, nodes in joined.items():
            edges[kind, "sentence"] = [(n, s) for n, linked in enumerate(nodes) for s in linked]
            edges["sentence", kind] = [(s, n) for n, s in edges[kind, "sentence"]]
        return {kind: edges[kind] for kind in EDGE_TYPES}

    def to_json(self) -> str:
        """Returns the graph as one line."""
        record = {
            "sentences": self.sentences,
            "words": list(self.words),
            "concepts": list(self.concepts),
            "clue_words": self.clue_words,
            "edges": {edge_name(*kind): pairs for kind, pairs in self.edges.items()},
        }
        return json.dumps(record, ensure_ascii=False)

    def to_jraph(self) -> "jraph.GraphsTuple":
        """Returns a graph whose nodes are each type's texts, and whose edges index `EDGE_TYPES`."""
        import jraph  # Here, as it imports JAX, which the workers that build graphs must not.

        counts = [len(texts) for texts in self.texts.values()]
        first = dict(zip(NODE_TYPES, itertools.accumulate([0, *counts]), strict=False))
        edges = [
            (number, first[source] + sender, first[target] + receiver)
            for number, ((source, target), pairs) in enumerate(self.edges.items())
            for sender, receiver in pairs
        ]
        types, senders, receivers = np.array(edges, np.int32).reshape(-1, 3).T
        sizes = np.array([sum(counts)]), np.array([len(edges)])
        return jraph.GraphsTuple(self.texts, types, receivers, senders, None, *sizes)


@dataclass(frozen=True)
class GraphBuilder:
    settings: GraphSettings
    knowledge: Knowledge | None
    donors: Donors | None = None

    def build(self, contexts: Sequence[Sequence[str]]) -> Iterator[StoryGraph]:
        """Returns the graph of each context, which is a list of sentences."""
        if self.settings.lower_case:  # Before parsing, which reads case too.
            contexts = [[lower(join_tokens(x)) for x in context] for context in contexts]
        return map_parsed(self._graph, contexts, seconds_each=1e-3)

    def with_donors(self, contexts: Sequence[Sequence[str]]) -> "GraphBuilder":
        """Returns a builder that gives each story the concepts of another of `contexts`."""
        graphs = self.build(contexts[:_DONORS])
        return replace(self, donors=Donors({Donors.key(g.sentences): g.concepts for g in graphs}))

    def _graph(self, context: Sequence[str], parses: list[Parse]) -> StoryGraph:
        sentences = list(map(join_tokens, context))
        words: Links = {}
        clues = set()
        for number, parse in enumerate(parses if self.settings.words else []):
            content = [w for w in parse if not w.is_stop and any(map(str.isalnum, w.text))]
            for word in dict.fromkeys(lower(w.text) for w in content):
                words.setdefault(word, []).append(number)
            clues |= {lower(word.text) for word in clue_tokens(parse)}
        concepts = {}
        if self.donors:
            concepts = self.donors.concepts_for(sentences)
        elif self.knowledge is not None:
            concepts = find_concepts(self.knowledge, parses, self.settings.max_concepts)
        clue_words = [word for word in words if word in clues]
        return StoryGraph(sentences, words, concepts, clue_words, self.settings.global_node)


def clue_tokens(sentence: Parse) -> list[Word]:
    """Returns the two words with the most dependency arcs (section 3.4), the earlier of equals."""
    arcs = [(index, word.head) for index, word in enumerate(sentence) if word.head != index]
    degrees = Counter(end for arc in arcs for end in arc)
    indices = (index for index, word in enumerate(sentence) if not word.is_punctuation)
    return [sentence[index] for index in sorted(indices, key=lambda n: -degrees[n])[:2]]
