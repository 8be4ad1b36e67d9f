"""The ConceptNet triples of each context word, from a table with a row for each vocabulary word."""

import io
import json
import logging
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from etils import epath
from jaxtyping import Int

from common.base.errors import require
from common.base.storage import write_whole
from common.data.examples import Lengths
from common.data.rows import TABLE, Rows, TableRows
from common.text.parser import map_parsed
from common.text.tokenizer import UNKNOWN, Tokenizer
from common.weights.export import reading
from shgn_jax.data.sentence_grid import GridOfSentences
from shgn_jax.graphs.knowledge import Knowledge

log = logging.getLogger("storygen")

MAX_TRIPLES = 10
RELATIONS = "relations.json"
_USES = 3  # Of a word, which vote on its lemma. Parsing every story would take minutes.


@dataclass(frozen=True, eq=False)
class WordTriples:
    """All that an exported model needs of ConceptNet, and of the lemmatiser."""

    table: Int[np.ndarray, "vocabulary triples 3"]
    """The head's id, the relation's number from 1, and the tail's id. Spare places hold zeros."""
    relations: list[str]

    @classmethod
    def build(
        cls, knowledge: Knowledge, tokenizer: Tokenizer, sentences: Iterable[str]
    ) -> "WordTriples":
        """Returns the triples that each word's lemma heads, with the commonest words as tails.

        The lemmas are those that the words have in `sentences`.
        """
        require(tokenizer.is_word_level, "triples need a vocabulary of whole words")
        marks = tokenizer.start, tokenizer.end, tokenizer.pad, tokenizer.id_of(UNKNOWN)
        words = {n: _bare(tokenizer.token_of(n)) for n in range(len(tokenizer)) if n not in marks}
        # The commoner a word, the lower its id. Of its spellings, the commonest is kept.
        ids = {word: n for n, word in reversed(words.items())}
        lemmas, found = _lemmas(ids, sentences), {}
        for n, word in words.items():
            lemma = lemmas.get(word, word)
            known = sorted((ids[tail], x) for x, tail in knowledge.triples(lemma) if tail in ids)
            if known:
                found[n] = [(ids.get(lemma, n), x, tail) for tail, x in known[:MAX_TRIPLES]]
        relations = sorted({x for own in found.values() for _, x, _ in own})
        numbers = {name: number for number, name in enumerate(relations, 1)}
        table = np.zeros((len(tokenizer), MAX_TRIPLES, 3), np.int32)
        for n, own in found.items():
            table[n, : len(own)] = [(head, numbers[x], tail) for head, x, tail in own]
        level = logging.INFO if found else logging.WARNING
        log.log(level, "%d of %d words have triples", len(found), len(words))
        return cls(table, relations)

    @classmethod
    def load(cls, folder: epath.Path) -> "WordTriples":
        with reading(folder / TABLE) as file:
            table = np.load(io.BytesIO(file.read_bytes()))
        with reading(folder / RELATIONS) as file:
            return cls(table, json.loads(file.read_text()))

    def save(self, folder: epath.Path) -> list[str]:
        """Returns the names of the files that it wrote."""
        folder.mkdir(parents=True, exist_ok=True)
        np.save(content := io.BytesIO(), self.table)
        write_whole(folder / TABLE, content.getvalue())
        write_whole(folder / RELATIONS, json.dumps(self.relations))
        return [TABLE, RELATIONS]


class ContextTriples:
    """The row of `WordTriples.table` for each place of the `SentenceGrid`."""

    _grid = GridOfSentences("triples")
    reads = _grid.reads

    def lengths(self, stored: Lengths) -> Lengths:
        return self._grid.lengths(stored)

    def lay_out(self, rows: Rows) -> TableRows:
        return TableRows(self._grid.lay_out(rows).ids)

    def placeholder(self) -> Int[Any, "rows sentences width triples 3"]:
        return jnp.zeros((*self._grid.placeholder().ids.shape, MAX_TRIPLES, 3), jnp.int32)


TRIPLES = ContextTriples()


def _bare(word: str) -> str:
    return word.lower().strip(string.punctuation)


def _lemmas(words: Collection[str], sentences: Iterable[str]) -> dict[str, str]:
    """Returns each word's commonest lemma in the first sentences that have it."""
    uses, chosen = Counter[str](), []
    for sentence in sentences:
        if wanted := {x for x in map(_bare, sentence.split()) if x in words and uses[x] < _USES}:
            uses.update(wanted)
            chosen.append([sentence])
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for parse in map_parsed(lambda _, parses: parses[0], chosen, seconds_each=0):
        for word in parse:
            votes[word.text.lower()][word.lemma.lower()] += 1
    return {word: own.most_common(1)[0][0] for word, own in votes.items()}
