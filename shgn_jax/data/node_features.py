"""What a node starts from: a sentence encoder's vector, or the words for a BiLSTM to read."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from etils import epath
from jaxtyping import Int

from common.data.sentence_encoder import SentenceEncoder
from common.text.forms import split_punctuation
from common.weights.export import reading

log = logging.getLogger("storygen")

MAX_WORDS = 32
UNKNOWN, FIRST_WORD = 1, 2
_WORDS = "words.json"


def words_of(text: str) -> list[str]:
    return split_punctuation(text.lower()).replace("'s ", " 's ").replace("n't", " n't").split()


@dataclass(frozen=True)
class WordIndexer:
    """Numbers the words that have a GloVe vector. 0 is padding."""

    vocabulary: Sequence[str]

    @classmethod
    def load(cls, folder: epath.Path) -> "WordIndexer":
        with reading(folder / _WORDS) as file:
            return cls(json.loads(file.read_text()))

    def save(self, folder: epath.Path) -> list[str]:
        """Returns the names of the files that need a checksum."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _WORDS).write_text(json.dumps(list(self.vocabulary)))
        return [_WORDS]

    def embed(self, texts: Sequence[str]) -> Int[np.ndarray, "texts max_words"]:
        numbers = {word: number for number, word in enumerate(self.vocabulary, FIRST_WORD)}
        table, shortened = np.zeros((len(texts), MAX_WORDS), np.int32), 0
        for row, words in zip(table, map(words_of, texts), strict=True):
            row[: len(words)] = [numbers.get(word, UNKNOWN) for word in words[:MAX_WORDS]]
            shortened += len(words) > MAX_WORDS
        if shortened:
            log.warning(
                "The BiLSTM reads only the first %d words of %d nodes", MAX_WORDS, shortened
            )
        return table


NodeEncoder = SentenceEncoder | WordIndexer
NODE_ENCODERS: dict[str, type[NodeEncoder]] = {
    "sentence_encoder": SentenceEncoder,
    "lstm": WordIndexer,
}
