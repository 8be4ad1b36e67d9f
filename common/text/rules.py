"""The version of the rules for sentences and spelling. A run ends with those that it began with."""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar

from common.text.names import MASK

NEWEST_RULES = 2
RULES = ContextVar("text rules", default=NEWEST_RULES)

_TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "st", "mt", "sgt", "capt", "vs"})

# After "an A." or "Main St.", these start a sentence: they are nobody's surname.
_OPENERS = frozenset("I He She It We They The His Her Their My Then When But".split())
_QUOTE = re.compile(r"\"|``|''|[“”]")
_TRAILING = re.compile(r"[.!?)']+")
_FINAL = re.compile(r"[.!?][\"'”’)]*$")


@contextlib.contextmanager
def text_rules(version: int) -> Iterator[None]:
    """Reads stories by this version of the rules, within the block."""
    token = RULES.set(version)
    try:
        yield
    finally:
        RULES.reset(token)


def split_by_first_rules(text: str) -> list[str]:
    """Returns the sentences as version 1 cut them, which knows titles and initials only."""
    words = text.split()
    plain = MASK.sub("", text)
    cased = plain != plain.lower()
    sentences: list[str] = []
    start, quoted, pending = 0, False, False
    for index, word in enumerate(words):
        if pending and not (_TRAILING.fullmatch(word) or (quoted and _QUOTE.fullmatch(word))):
            pending = False
            if not (cased and word[0].islower() and _may_continue(words[index - 1])):
                sentences.append(" ".join(words[start:index]))
                start = index
        quoted ^= len(_QUOTE.findall(word)) % 2 == 1
        if _FINAL.search(word):
            stopped = words[index - 1] + word if word == "." and index else word
            following = words[index + 1] if index + 1 < len(words) else ""
            pending = following in _OPENERS or not _is_abbreviation(stopped)
    return [*sentences, " ".join(words[start:])] if words else []


def _is_abbreviation(word: str) -> bool:
    stem = word.lstrip("\"'(“").removesuffix(".")
    is_initial = len(stem) == 1 and stem.isupper() and stem != "I"
    return word.endswith(".") and (stem.lower() in _TITLES or is_initial)


def _may_continue(word: str) -> bool:
    """Returns whether a lower-case word goes on from this: `"Hi!" she said`, `5 p.m. sharp`."""
    return not word.endswith((".", "!", "?")) or word.count(".") > 1 or word in ("etc.", "Jr.")
