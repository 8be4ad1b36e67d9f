"""Dependency parses from spaCy."""

from __future__ import annotations

import functools
import importlib.metadata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tqdm.auto import tqdm

from common.errors import UserError
from common.text.forms import capitalise, join_tokens
from common.text.names import FEMALE, MALE, NEUTRAL

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

PIPELINE = "en_core_web_sm"

# Masks mislead the parser, so an ordinary name stands in for each.
_STAND_INS = {
    MALE: ("Mike", "David", "Peter"),
    FEMALE: ("Mary", "Susan", "Laura"),
    NEUTRAL: ("Alex", "Chris", "Taylor"),
}
_MISSING = f"the spaCy pipeline is missing; run: python -m spacy download {PIPELINE}"


@functools.cache
def _pipeline() -> Language:
    import spacy  # Here, as it takes seconds, and a story with given events needs no parse.

    try:
        return spacy.load(PIPELINE, exclude=["ner", "senter"])
    except OSError:
        raise UserError(_MISSING) from None


def parser_version() -> str:
    """Of all that cuts text up before the tokenizer does."""
    try:
        return ", ".join(
            f"{x} {importlib.metadata.version(x)}" for x in ("nltk", "spacy", PIPELINE)
        )
    except importlib.metadata.PackageNotFoundError:
        raise UserError(_MISSING) from None


def parse(sentences: Sequence[str], tagged: bool = True) -> Iterator[Doc]:
    """One tree per sentence, in any form of text. Read its words with `surface`.

    `tagged` adds parts of speech and lemmas.
    """
    unwanted = () if tagged else ("tagger", "attribute_ruler", "lemmatizer")
    docs = _pipeline().pipe(map(_unparsed, sentences), batch_size=256, disable=unwanted)
    yield from tqdm(docs, "Parsing", len(sentences), unit=" sentences", delay=2)


def surface(doc: Doc, index: int) -> str:
    """A word as the sentence had it: a mask, and not its stand-in."""
    word = doc[index].text
    for name, mask in doc.user_data["masks"].items():
        word = word.replace(name, mask)
    return word


def _unparsed(sentence: str) -> Doc:
    text, masks = capitalise(join_tokens(sentence)), {}
    for mask, names in _STAND_INS.items():
        unused = [name for name in names if name not in text]
        if mask in text and unused:
            text, masks[unused[0]] = text.replace(mask, unused[0]), mask
    doc = _pipeline().make_doc(text)
    doc.user_data["masks"] = masks
    for token in doc[1:]:
        token.is_sent_start = False  # Or the parser may split it, and give it two roots.
    return doc
