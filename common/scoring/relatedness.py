"""Coherence and relevance: cosines between the vectors of sentences."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from common.scoring.output import Output, sentences
from common.text.glove import read_glove
from common.text.names import MASK

log = logging.getLogger("storygen")

Embed = Callable[[Sequence[str]], Float[np.ndarray, "texts width"]]


def summed_glove(path: Path, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
    """The sum of each text's word vectors, without stop words, masks and punctuation."""
    from spacy.lang.en.stop_words import STOP_WORDS  # Here, as importing spaCy takes seconds.

    def is_content(word: str) -> bool:
        is_word = any(map(str.isalnum, word)) and not MASK.fullmatch(word.upper())
        return is_word and word not in STOP_WORDS

    content = [list(filter(is_content, text.split())) for text in texts]
    vectors = read_glove(path, {word for text in content for word in text})
    if not vectors:
        log.warning("%s: has none of a system's words", path)
    zero = np.zeros_like(next(iter(read_glove(path, wanted=None).values())))
    return np.stack([sum((vectors.get(word, zero) for word in text), zero) for text in content])


def relatedness(outputs: Sequence[Output], embed: Embed) -> dict[str, list[list[float]]]:
    """Each written sentence's cosine with the next, and with the context. No vector gives 0."""
    stories = [[" ".join(sentences(o.context or "")), *sentences(o.prediction)] for o in outputs]
    vectors = embed([text for story in stories for text in story])
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    each = np.split(vectors, np.cumsum(list(map(len, stories)))[:-1])
    found = {"coherence": [(own[1:-1] * own[2:]).sum(1).tolist() for own in each]}
    if outputs[0].context is not None:
        found["relevance"] = [(own[1:] @ own[0]).tolist() for own in each]
    return found
