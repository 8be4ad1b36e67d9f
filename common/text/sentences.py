"""Cuts text into sentences, whether it is ordinary or in a corpus' tokenised form."""

import re
from dataclasses import dataclass

from common.text import sentence_words as known
from common.text.names import MASK, mask_names
from common.text.rules import RULES, split_by_first_rules

_QUOTE = re.compile(r"\"|``|''|[“”]")
_OPENING_QUOTE = re.compile(r"[\"“‘`]|'(?!(?:s|t|re|ve|ll|d|m)$)\w")
_TRAILING = re.compile(r"[.!?…)']+")
_FINAL = re.compile(r"[.!?…][\"'”’)]*$")
_DOTTED = re.compile(r"(?:[a-z]{1,2}\.)+[a-z]", re.IGNORECASE)
_INITIAL = re.compile(r"[a-z] ?\.(?!\w)", re.IGNORECASE)
_VERB = f"(?:{'|'.join(sorted(known.SPEECH_VERBS))})"
_SPEAKER = (
    r"(?:(?:the|a|an|my|his|her|our|their|your)(?: [\w'-]+){1,3}"
    rf"|(?:(?:{'|'.join(sorted(known.TITLES | known.RANKS))}) ?\. )?[\w'\[\]-]+"
    r"(?: (?-i:[A-Z])\w+| ?'s \w+| \w+ly)?)"
)
# "Tom said nothing" and "Tom said he knew" tell of an answer, not of who spoke.
_TAG = re.compile(
    rf"(?:{_SPEAKER} |(?-i:(?=[a-z]|Said|\w+ed\b))){_VERB}\b"
    r"(?! (?:nothing|no|yes|that|i|he|she|we|they)\b)",
    re.IGNORECASE,
)
_BARE_TAG = re.compile(rf"{_SPEAKER} {_VERB}(?: \w+ly)? ?\.", re.IGNORECASE)
_BEFORE, _AFTER = 60, 8  # The most words around a stop that decide it.


def split_sentences(text: str) -> list[str]:
    """Returns the sentences of `text`, with single spaces between their words.

    It cuts only at spaces, so the sentences of a story join to the same text wherever the cuts
    are. A story's split is a hash of that text.
    """
    if RULES.get() == 1:
        return split_by_first_rules(text)
    words = text.split()
    plain = MASK.sub("", text)
    cased = plain != plain.lower()
    opening = ("“", "``") if "''" in text else ("“",)  # The masked corpus has `` at both ends.
    sentences: list[str] = []
    start, quoted = 0, False
    stop: int | None = None
    for index, word in enumerate(words):
        closes = word == "”" or (quoted and word not in opening and _QUOTE.fullmatch(word))
        if stop is not None and not (closes or _TRAILING.fullmatch(word)):
            before = words[max(start, stop - _BEFORE) : index]
            if _Stop.between(before, words[index : index + _AFTER], cased).ends_sentence():
                sentences.append(" ".join(words[start:index]))
                start = index
            stop = None
        for quote in _QUOTE.findall(word):
            quoted = quote in opening or (quote != "”" and not quoted)
        if stop is None and _FINAL.search(word):
            stop = index
    return [*sentences, " ".join(words[start:])] if words else []


def ends_sentence(text: str) -> bool:
    """Returns whether `text` has a stop at its end, or before its closing quotes and brackets."""
    return text.rstrip(" \t\"'`”’)*").endswith((".", "!", "?", "…"))


@dataclass(slots=True)
class _Stop:
    """A place where a sentence may end. Ordinary and tokenised text give the same one."""

    earlier: list[str]
    """The sentence's words before `word`."""
    word: str
    marks: str
    """Those after `word`, without spaces: `.` or `!"`."""
    is_apart: bool
    """Whether a space stands before the marks."""
    after: list[str]
    cased: bool
    """Whether the text has capitals, so that the lack of one says something."""

    @classmethod
    def between(cls, before: list[str], after: list[str], cased: bool) -> "_Stop":
        text = " ".join(before)
        words = text.rstrip(".!?…\"'“”’`) ")
        *earlier, word = words.split() or [""]
        marks = text[len(words) :].replace(" ", "").replace("…", "...")
        return cls(earlier, word, marks, text.startswith(" ", len(words)), after, cased)

    def ends_sentence(self) -> bool:
        if self.marks == ".":
            return self._after_full_stop()
        if self.marks.endswith(".."):
            return self._after_ellipsis()
        if self.marks.endswith((".", "!", "?")):
            # A thought has no quotes: `Why me? he wondered.`
            is_tag = self._is_lower and _BARE_TAG.match(" ".join(self.after))
            return not (is_tag or (self._is_lower and (self.word + self.marks).count(".") > 1))
        return self._after_quote()

    def _after_quote(self) -> bool:
        if self._is_lower:
            return False
        is_full_stop = "." in self.marks and ".." not in self.marks
        if not (self.cased or is_full_stop) and self._next in known.CONTINUERS:
            return False
        # In `Ann asked, "Why?" Tom answered.` the quote has its speaker already.
        is_introduced = any(map(_OPENING_QUOTE.match, [*self.earlier, self.word][1:]))
        if is_introduced or self.marks.endswith(")"):
            return True
        return not (_BARE_TAG if is_full_stop else _TAG).match(" ".join(self.after))

    def _after_ellipsis(self) -> bool:
        if self._is_lower or not self.word or self._next == self._stem.lower():
            return False
        if self._next == "i" and not any(map(str.isalpha, "".join(self.earlier))):
            return False  # "Well... I know."
        return self.cased or self._next_opens

    def _after_full_stop(self) -> bool:
        stem = self._stem.lower()
        if stem in known.TITLES or (stem in known.RANKS and self._is_rank()):
            return self._next_opens and (self.cased or stem in known.ALSO_NOUNS)
        if stem in known.BEFORE_NUMBERS and self.after[0][0].isdigit():
            return stem == "no" and self._previous in known.SPEECH_VERBS | known.OBJECTS
        if len(stem) == 1 and stem.isalpha() and not self.word.startswith("'"):
            return not self._is_initial()
        if stem in known.ABBREVIATIONS or _DOTTED.fullmatch(stem):
            return self._after_abbreviation(stem)
        return self.is_apart or not (self._is_lower and "." in stem)

    def _is_rank(self) -> bool:
        return self._stem[0].isupper() if self.cased else self._stem not in known.ALSO_NOUNS

    def _is_initial(self) -> bool:
        if self._next_opens or (self.cased and (self._stem.islower() or self._stem == "I")):
            return False
        if self._is_lower or _INITIAL.match(" ".join(self.after)):
            return True
        if self.cased:
            return self._previous not in known.BEFORE_LETTERS
        if not self.earlier or _INITIAL.fullmatch(" ".join(self.earlier[-2:])):
            return True
        return self._stem not in "ai" and _is_name(self._previous) and not _is_name(self.after[0])

    def _after_abbreviation(self, stem: str) -> bool:
        """Its stop is also the sentence's, unless the words around it say otherwise."""
        if stem in known.NEVER_LAST:
            return False
        if self._is_lower:
            return self.is_apart and self._next in known.OPENERS
        opening = [word.lower() for word in self.earlier if any(map(str.isalnum, word))]
        is_phrase = all(word in known.PHRASE_STARTS or word[0].isdigit() for word in opening)
        if opening and opening[0] in known.PHRASE_STARTS and is_phrase:
            return False  # "At about 5 p.m." and "The U.S." are no sentences yet.
        if stem in ("a.m", "p.m") and self._next in known.AFTER_TIMES:
            return False
        if stem in known.COUNTRIES and self._next in known.INSTITUTIONS:
            return False
        if not self.cased:
            is_initials = not opening and len(stem) == 3 and not self._next_opens
            return not (is_initials or self._next in known.CONTINUERS)
        if self._next_opens or not self.after[0][0].isupper():
            return True
        if stem in known.COUNTRIES:  # Two capitalised words go with it: "U.S. Geological Survey".
            return _is_name(self.after[0]) or not "".join(self.after[1:2]).istitle()
        is_initials = self._stem.isupper() and "." in stem and stem not in known.ABBREVIATIONS
        return not is_initials or self._previous in known.BEFORE_LETTERS

    @property
    def _stem(self) -> str:
        return self.word.lstrip("\"'(“‘")

    @property
    def _previous(self) -> str:
        return self.earlier[-1].lower() if self.earlier else ""

    @property
    def _next(self) -> str:
        """The next word in lower case, without a clitic or punctuation after it."""
        return re.split(r"\W", self.after[0].lower(), maxsplit=1)[0]

    @property
    def _is_lower(self) -> bool:
        """Whether the next word lacks the capital that a new sentence would have."""
        return self.cased and self.after[0][0].islower()

    @property
    def _next_opens(self) -> bool:
        """Whether the next word is one that starts sentences, and is nobody's surname."""
        if self._is_lower or _INITIAL.match(" ".join(self.after[:2])):
            return False
        return self._next in known.OPENERS


def _is_name(word: str) -> bool:
    """Whether it is a first name or the mask of one, in any case."""
    return word.startswith("[") or bool(MASK.fullmatch(mask_names(word.title())))
