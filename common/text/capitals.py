"""Gives lower-case text its capitals, from the prompts, the training stories and a few rules."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from common.text.names import MASK, mask_names
from common.text.sentence_words import OBJECTS, OPENERS, SPEECH_VERBS, TITLES
from common.text.sentences import split_sentences

_CLITIC = r"(?i:s|t|d|m|re|ve|ll)\b"
_LETTERS = r"[^\W\d_]+"
# A mask, a word without its clitic, a number, or a mark that parts two words.
_TOKEN = re.compile(
    rf"{MASK.pattern}|(?<!\w)(?!(?<='){_CLITIC}){_LETTERS}(?:'(?!{_CLITIC}){_LETTERS})?"
    r"|\d\w*|[,:;.!?](?!\w)|``|\""
)
_DETERMINERS = frozenset("a an the his her their my our your its some every no".split())
_PRONOUNS = frozenset("i you he she it we they who".split())
_SMALL_WORDS = (
    OPENERS
    | _DETERMINERS
    | OBJECTS
    | set("of to for with from by or so are do did all last next today yesterday".split())
)
_TITLES = TITLES - {"vs"}
# With fewer spellings than this, that training lacks a word says nothing about it.
_LARGE_VOCABULARY = 10_000


def learn_casing(sentences: Iterable[str]) -> dict[str, str]:
    """Returns each word's commonest spelling in mid-sentence, by its lower case.

    Two words that are usually spelled otherwise side by side, as in "New York", are an entry too.
    """
    words = []
    for sentence in sentences:
        words += [".", *map(sys.intern, _TOKEN.findall(sentence.lstrip("\"'( "))[1:])]
    counts = Counter(words)
    rarest_first = sorted((x for x in counts if x[0].isalpha()), key=lambda x: (counts[x], x))
    casing = {word.lower(): word for word in rarest_first}
    unusual = set(rarest_first) - set(casing.values())
    pairs = Counter(x for x in pairwise(words) if x[0] in unusual or x[1] in unusual)
    # A pair needs two sightings, or three if only one of its words has a capital.
    rivals = {
        (one, two): (casing[one.lower()], casing[two.lower()])
        for (one, two), count in sorted(pairs.items(), key=lambda item: item[::-1])
        if one[0].isalpha() and two[0].isalpha() and count > 1 + (one.islower() or two.islower())
    }
    usual = Counter(filter(set(rivals.values()).__contains__, pairwise(words)))
    phrases = (" ".join(pair) for pair, rival in rivals.items() if pairs[pair] > usual[rival])
    return casing | {phrase.lower(): phrase for phrase in phrases}


def restore_capitals(text: str, casing: Mapping[str, str], prompts: Sequence[str]) -> str:
    """Returns the text with capitals. `casing` is what `learn_casing` gave."""
    # Cut first: once names have capitals, a sentence without one would seem to go on.
    sentences = split_sentences(text)
    speller = _Speller(casing, prompts)
    for before, word in pairwise(_TOKEN.findall(text)):
        if before == "named" and word.isalpha() and word not in _SMALL_WORDS:
            usual = casing.get(word, word)
            speller.names.setdefault(word, usual.title() if usual.islower() else usual)
    return " ".join(map(speller.spell, sentences))


def unlisted_names(prompts: Sequence[str], casing: Mapping[str, str]) -> list[str]:
    """Returns the words that start a prompt's sentence like a name, and are unknown otherwise."""
    openings = (_TOKEN.findall(x) for prompt in prompts for x in split_sentences(prompt))
    firsts = (words[0] for words in openings if words and _opens_with_name(words, casing))
    unknown = (x for x in firsts if mask_names(x) == x and x.lower() not in casing)
    # To a model of few stories "Dinner" is unknown too, but "McKenzie" can only be a name.
    return [x for x in unknown if len(casing) > _LARGE_VOCABULARY or re.search("[a-z][A-Z]", x)]


def _is_listed(word: str) -> bool:
    return mask_names(word.title()) != word.title()


def _opens_with_name(words: Sequence[str], casing: Mapping[str, str]) -> bool:
    first = words[0]
    if not first[0].isalpha() or first.islower() or first.lower() in _SMALL_WORDS | _TITLES:
        return False
    if mask_names(" ".join(words[:2])).startswith("["):
        return True
    if first.lower() in casing:
        return not casing[first.lower()].islower()
    return not first.endswith(("ing", "ed", "ly", "s")) or not first.istitle()


class _Speller:
    """Knows how the prompts spell words. They come before the training stories."""

    def __init__(self, casing: Mapping[str, str], prompts: Sequence[str]) -> None:
        self.casing = casing
        self.typed: dict[str, str] = {}
        """Words and pairs of words, as in `casing`."""
        self.names: dict[str, str] = {}
        """Words such as "Rose", which are names only where a name can stand."""
        self.quoted = False  # A quote may span sentences.
        for prompt in prompts:
            prompt = prompt.replace("’", "'")
            # A prompt without capitals, such as an event, says nothing about them.
            if not MASK.sub("", prompt).islower():
                for sentence in split_sentences(prompt):
                    self._read(_TOKEN.findall(sentence.lstrip("\"'( ")))

    def _read(self, words: list[str]) -> None:
        if words and not _opens_with_name(words, self.casing):
            words[0] = "."
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            key = word.lower()
            if not word[0].isalpha() or key in _SMALL_WORDS:
                continue
            if word.islower():
                self.typed.setdefault(key, word)
                continue
            is_common = self.casing.get(key) == key
            in_phrase = [x for x in (before, after) if x[:1].isupper() and x != "I"]
            if before[:1].isalpha() and (before in in_phrase or word.isupper()):
                for first in (before, mask_names(before)):
                    self.typed[f"{first} {word}".lower()] = f"{first} {word}"
            # One "Lion King" or "VERY" must not put capitals on every "lion" and "very".
            if is_common and (word.isupper() or (in_phrase and not _is_listed(word))):
                continue
            if before.lower() in _DETERMINERS:
                self.typed[key] = word
            else:
                self.names[key] = word

    def spell(self, sentence: str) -> str:
        """Returns the text's next sentence, with its capitals."""
        tokens = ["", *_TOKEN.findall(sentence), ""]
        spelled, starts = [], True
        for place, word in enumerate(tokens[1:-1], 1):
            before, after = tokens[place - 1], tokens[place + 1]
            if word in ('"', "``"):
                self.quoted = not self.quoted
                starts |= self.quoted and (before in (",", ":") or before in SPEECH_VERBS)
            elif word.islower() and word[0].isalpha():
                is_titled = before in _TITLES or (before == "." and tokens[place - 2] in _TITLES)
                word = self._word(before, word, after)
                if word.islower() and (starts or (is_titled and word not in _SMALL_WORDS)):
                    word = word[0].upper() + word[1:]
            starts &= not (word[0].isalnum() or word[0] == "[")
            spelled.append(word)
        rest = iter(spelled)
        sentence = _TOKEN.sub(lambda _: next(rest), sentence)
        sentence = re.sub(r"\bI(?=\.e\b)", "i", sentence)
        return re.sub(r"\b[od](?= ?' ?\[)", lambda match: match[0].upper(), sentence)

    def _word(self, before: str, word: str, after: str) -> str:
        if word == "i" or word in _TITLES:
            return word.title()
        left, right = f"{before} {word}".lower(), f"{word} {after}".lower()
        for pairs in (self.typed, self.casing):
            if left in pairs and (pairs is self.typed or word not in self.names):
                return pairs[left].split()[1]
            if right in pairs and (pairs is self.typed or word not in self.names):
                return pairs[right].split()[0]
        usual = self.typed.get(word) or self.casing.get(word)
        is_no_name = before in _DETERMINERS | _PRONOUNS or after in ("be", "not", "have")
        if word in self.names and not (usual and is_no_name):
            return self.names[word]
        if not usual and len(self.casing) > _LARGE_VOCABULARY and _is_listed(word):
            return word.title()
        return usual or word
