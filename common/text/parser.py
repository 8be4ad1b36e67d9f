"""Dependency parses from spaCy, made on every core and cached by sentence."""

from __future__ import annotations

import functools
import importlib.metadata
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from common.base.errors import UserError
from common.base.text_cache import cached_by_text
from common.base.workers import in_workers
from common.text.forms import capitalise, join_tokens
from common.text.names import FEMALE, MALE, NEUTRAL

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

T = TypeVar("T")

PIPELINE = "en_core_web_sm"

# Raise this whenever the same sentence and pipeline would give other words.
_VERSION = 1
_SHARD = 1024  # Sentences, which take about a second.

# Masks mislead the parser, so an ordinary name stands in for each.
_STAND_INS = {
    MALE: ("Mike", "David", "Peter"),
    FEMALE: ("Mary", "Susan", "Laura"),
    NEUTRAL: ("Alex", "Chris", "Taylor"),
}
_MISSING = f"the spaCy pipeline is missing; run: python -m spacy download {PIPELINE}"


class Word(NamedTuple):
    text: str
    """As the sentence had it: a mask, and not its stand-in."""
    head: int
    """The index of the word that it depends on. The root has its own."""
    dependency: str
    part_of_speech: str
    lemma: str
    is_stop: bool
    is_punctuation: bool


Parse = list[Word]


@functools.cache
def _pipeline() -> Language:
    import spacy  # Here, as it takes seconds, and a story with given events needs no parse.

    try:
        return spacy.load(PIPELINE, exclude=["ner", "senter"])
    except OSError:
        raise UserError(_MISSING) from None


def parser_version() -> str:
    """Returns the versions of the packages that cut text up before the tokenizer does."""
    try:
        return ", ".join(
            f"{x} {importlib.metadata.version(x)}" for x in ("nltk", "spacy", PIPELINE)
        )
    except importlib.metadata.PackageNotFoundError:
        raise UserError(_MISSING) from None


def map_parsed(
    function: Callable[[Sequence[str], list[Parse]], T],
    stories: Sequence[Sequence[str]],
    seconds_each: float,
    tagged: bool = True,
) -> Iterator[T]:
    """Yields `function` of each story's sentences, in any form of text, and of their parses.

    The function runs as `in_workers` says. `tagged` adds parts of speech and lemmas.
    """
    parses = iter(
        cached_by_text(
            "parses",
            lambda: [_VERSION, parser_version(), tagged],
            [sentence for story in stories for sentence in story],
            functools.partial(_parse, tagged),
            _SHARD,
            functools.partial(in_workers, seconds_each=1.0),
        )
    )
    pairs = [(story, list(itertools.islice(parses, len(story)))) for story in stories]
    return in_workers(functools.partial(_apply, function), pairs, seconds_each)


def _apply(
    function: Callable[[Sequence[str], list[Parse]], T], story: tuple[Sequence[str], list[bytes]]
) -> T:
    sentences, parses = story
    return function(sentences, [list(map(Word._make, json.loads(parse))) for parse in parses])


def _parse(tagged: bool, sentences: Sequence[str]) -> list[bytes]:
    unwanted = () if tagged else ("tagger", "attribute_ruler", "lemmatizer")
    docs = _pipeline().pipe(map(_unparsed, sentences), batch_size=256, disable=unwanted)
    return [json.dumps(_words(doc), separators=(",", ":")).encode() for doc in docs]


def _words(doc: Doc) -> Parse:
    return [
        Word(_surface(doc, x.i), x.head.i, x.dep_, x.pos_, x.lemma_, x.is_stop, x.is_punct)
        for x in doc
    ]


def _surface(doc: Doc, index: int) -> str:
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
