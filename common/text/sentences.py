"""Cuts text into sentences, whether it is ordinary or in a corpus' tokenised form."""

import re

from common.text.names import MASK

TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "st", "mt", "sgt", "capt", "vs"})

# After "an A." or "Main St.", these start a sentence: they are nobody's surname.
_OPENERS = frozenset("I He She It We They The His Her Their My Then When But".split())
_QUOTE = re.compile(r"\"|``|''|[“”]")
_TRAILING = re.compile(r"[.!?)']+")
_FINAL = re.compile(r"[.!?][\"'”’)]*$")


def split_sentences(text: str) -> list[str]:
    """Titles ("Mr.", "mr ."), initials and numbers ("$4.50") do not end a sentence."""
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


def ends_sentence(text: str) -> bool:
    return text.rstrip(" \t\"'`”’)*").endswith((".", "!", "?", "…"))


def _is_abbreviation(word: str) -> bool:
    stem = word.lstrip("\"'(“").removesuffix(".")
    is_initial = len(stem) == 1 and stem.isupper() and stem != "I"
    return word.endswith(".") and (stem.lower() in TITLES or is_initial)


def _may_continue(word: str) -> bool:
    """Whether a lower-case word after this one belongs to it: `"Hi!" she said`, `5 p.m. sharp`."""
    return not word.endswith((".", "!", "?")) or word.count(".") > 1 or word in ("etc.", "Jr.")
