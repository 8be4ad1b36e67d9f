"""Coherence and relevance: cosines between the vectors of sentences."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from common.scoring.output import Output, sentences
from common.text.glove import read_glove
from common.text.names import MASK

Embed = Callable[[Sequence[str]], Float[np.ndarray, "texts width"]]


def summed_glove(path: Path, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
    """Returns the sum of each text's word vectors, without stop words, masks and punctuation."""
    content = list(map(_content_words, texts))
    vectors = read_glove(path, {word for text in content for word in text})
    zero = np.zeros_like(next(iter(read_glove(path, wanted=None).values())))
    return np.stack([sum((vectors.get(word, zero) for word in text), zero) for text in content])


def unknown_words(path: Path, outputs: Sequence[Output]) -> Iterator[str]:
    """Yields a warning if the vectors lack most of the predictions' words."""
    content = _content_words(" ".join(x for o in outputs for x in sentences(o.prediction)))
    vectors = read_glove(path, set(content))
    if 2 * (unknown := sum(word not in vectors for word in content)) > len(content):
        yield (
            f"{path.name} lacks {unknown / len(content):.0%} of the predictions' words, which"
            " coherence and relevance cannot read."
        )


def _content_words(text: str) -> list[str]:
    from spacy.lang.en.stop_words import STOP_WORDS  # Here, as importing spaCy takes seconds.

    return [
        word
        for word in text.split()
        if any(map(str.isalnum, word))
        and not MASK.fullmatch(word.upper())
        and word not in STOP_WORDS
    ]


def relatedness(outputs: Sequence[Output], embed: Embed) -> dict[str, list[list[float]]]:
    """Returns each sentence's cosine with the next and with the context, or 0 without a vector."""
    stories = [[" ".join(sentences(o.context or "")), *sentences(o.prediction)] for o in outputs]
    vectors = embed([text for story in stories for text in story])
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    each = np.split(vectors, np.cumsum(list(map(len, stories)))[:-1])
    found = {"coherence": [(own[1:-1] * own[2:]).sum(1).tolist() for own in each]}
    if outputs[0].context is not None:
        found["relevance"] = [(own[1:] @ own[0]).tolist() for own in each]
    return found
