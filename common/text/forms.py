"""The two forms of text: a corpus' own, which models read and scores use, and ordinary text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from common.base.errors import require_choice
from common.base.workers import in_workers
from common.text.capitals import restore_capitals, unlisted_names
from common.text.cast import mend_masks, unmask
from common.text.names import MASK, mask_names
from common.text.sentence_words import TITLES
from common.text.spacing import close_gaps, mend_negations

FORMS = ("masked", "lower", "natural")

STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")
_CLITIC = r"(?:n't|'s|'re|'ve|'ll|'d|'m)"
_PLAIN_TOKEN = re.compile(rf"[.,!?]|(?:[a-z\d]+(?:-[a-z\d]+)*|{MASK.pattern}){_CLITIC}?", re.ASCII)
_TWO_WORDS_IN_ONE = re.compile("cannot|gimme|gonna|gotta|lemme|wanna", re.IGNORECASE)
_JOINS = (
    (r"``|''", '"'),
    (rf" ({_CLITIC})\b", r"\1"),
    (r"(?<=s) '(?= |$)", "'"),
    (r"\b(gon|wan) na\b", r"\1na"),
    (r"\bgot ta\b", "gotta"),
    (r" (?=[,!?;:%)]|\.(?!\w))", ""),
    (r"\( ", "("),
    (r"\$ (?=\d)", "$"),
    (r'(?<!\S)" ([^"]*?) ?"(?!\w)', r'"\1"'),
)
# What else Treebank's rules did to WritingPrompts. Where they lose a spelling, both get theirs.
_MORE_JOINS = (
    (r"<newline>", " "),
    (r"…", "..."),
    (r"`` ?|(?<=\S) ''(?!\S)|^\" | \"$", '"'),
    (rf"(?i) ({_CLITIC})\b", r"\1"),
    (r"(?<=\S) '(?!\w|')", "'"),
    (r"(?i)\b(gon(?= na\b)|wan(?= na\b)|got(?= ta\b)|(?:gim|lem)(?= me\b)) ", r"\1"),
    (r"(?i)(?<!\w)('t) (is|was)\b", r"\1\2"),
    (r"(?i)\b(can)(not)\b", r"\1 \2"),
    (r"(?<=[\[{#]) | (?=[\]}])", ""),
    (r"(?<!-)--(?!-)|&", r" \g<0> "),
    (r"(?<=\.\.\.)(?=\w)", " "),
)


def split_punctuation(text: str) -> str:
    """Sets `. , ! ?` and double quotes apart, except inside a word or number."""
    text = text.translate(STRAIGHT_QUOTES).replace('"', ' " ')
    return " ".join(re.sub(r"(?<![.,!?])[.,!?]++(?=['\s)]|$)", r" \g<0> ", text).split())


def split_treebank(text: str) -> str:
    """Returns Penn Treebank tokens, which also split clitics off ("did n't"). Masks stay whole."""
    text = split_punctuation(text)
    # Importing NLTK takes seconds, and in most sentences it would find only clitics to split off.
    if all(map(_PLAIN_TOKEN.fullmatch, text.split())) and not _TWO_WORDS_IN_ONE.search(text):
        return re.sub(rf"(?<=\S){_CLITIC}(?!\S)", r" \g<0>", text)
    from nltk.tokenize import TreebankWordTokenizer

    tokens = " ".join(TreebankWordTokenizer().tokenize(text))
    return re.sub(r"\[ ([A-Z]+) \]", r"[\1]", tokens)


def join_tokens(text: str) -> str:
    """Undoes either split. Ordinary text passes unchanged."""
    text = " ".join(text.split())
    for pattern, replacement in _JOINS:
        text = re.sub(pattern, replacement, text)
    return text


def respell(text: str) -> str:
    """Returns one ordinary spelling, whether `text` was typed or is in Treebank's tokens."""
    text = " ".join(text.translate(STRAIGHT_QUOTES).split())
    for pattern, replacement in _MORE_JOINS:
        text = re.sub(pattern, replacement, text)
    return join_tokens(text)


def lower(text: str) -> str:
    """Returns the text in lower case, except for its masks."""
    return re.sub(rf"({MASK.pattern})|[^[]+", lambda match: match[1] or match[0].lower(), text)


def capitalise(sentence: str) -> str:
    """Adds the capitals that need no knowledge: on the first letter, "I" and titles."""
    sentence = re.sub(r"\bi\b(?!\.\w)", "I", sentence)
    sentence = re.sub(rf"\b({'|'.join(TITLES - {'vs'})})\b", lambda m: m[0].title(), sentence)
    return re.sub(r"^\W*\w", lambda match: match[0].upper(), sentence)


@dataclass(frozen=True)
class TextForm:
    """`masked` is EtriCA's corpus, `lower` is SHGN's, and `natural` is text as written."""

    name: str
    casing: Mapping[str, str] = field(default_factory=dict)
    respells: bool = False
    """Whether text is respelled first, for a corpus that comes tokenised in another way."""

    def __post_init__(self) -> None:
        require_choice("data.form", self.name, FORMS)

    def to_corpus(self, text: str) -> str:
        """Returns the text as the model reads it."""
        if self.respells:
            text = respell(text)
        if self.name == "masked":
            return split_treebank(lower(mask_names(text)))
        if self.name == "lower":
            return split_punctuation(lower(text))
        return join_tokens(text)

    def to_corpus_many(self, texts: Sequence[str]) -> list[str]:
        """Converts each distinct text once, on every core if there are many."""
        distinct = list(dict.fromkeys(texts))
        seconds = 1e-4 if self.name == "masked" or self.respells else 2e-5
        converted = in_workers(self.to_corpus, distinct, seconds)
        return list(map(dict(zip(distinct, converted, strict=True)).__getitem__, texts))

    def to_ordinary(self, text: str, prompts: Sequence[str] = (), seed: int = 0) -> str:
        """Returns text for people. `prompts`, what the user typed, supply names and spellings.

        The seed and the prompts choose the names of people whom the prompts do not name.
        """
        return self.named(self.spelled(text, prompts), prompts, seed)

    def spelled(self, text: str, prompts: Sequence[str] = ()) -> str:
        """Returns the text with ordinary capitals and spaces, and still with its masks."""
        text = mend_masks(text, prompts)
        if self.name == "natural":
            return text
        if self.name == "masked" or self.respells:
            text = re.sub(r"\bcan not\b", "cannot", text)
        return join_tokens(close_gaps(restore_capitals(mend_negations(text), self.casing, prompts)))

    def named(self, text: str, prompts: Sequence[str] = (), seed: int = 0) -> str:
        """Returns ordinary text with a name for each of its masks."""
        return unmask(text, prompts, seed, unlisted_names(prompts, self.casing))
