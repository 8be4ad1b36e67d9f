"""Finds the mistakes in a system's texts that make its scores measure something else."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from common.scoring.alignment import misalignment
from common.scoring.output import Output, sentences
from common.text.names import MASK

_MARKS_OF_FORM = {"name masks": MASK, "split clitics": re.compile(r"\w (?:n't|'s)\b")}
_SPECIAL_TOKEN = re.compile(
    r"</?(?:s|pad|unk|mask|sep|sen|cls|eos|bos|sos|eot|go|extra_id_\d+)>|<\|\w+\|>"
    r"|\[(?:CLS|SEP|PAD|UNK|MASK|EOS|BOS|/?INST|EVENT_\w+)\]"
    r"|(?-i:\b_(?:UNK|EOS|PAD|GO)\b|Ġ|Ċ)|▁|(?<=\w)@@(?= )|(?<= )##(?=\w)",
    re.IGNORECASE,
)
# A weak model sometimes repeats its context, which is its own doing.
_MOST_ECHOES = 0.2
# Accents in Western languages stay below this share of a text's letters.
_MOST_BEYOND_ASCII = 1 / 3
_FEWEST_FOR_A_PATTERN = 5


def pitfalls(outputs: Sequence[Output]) -> Iterator[str]:
    """Yields a warning, as a sentence that names its cause, for each mistake that it finds."""
    sides = {
        "predictions": [output.prediction for output in outputs],
        "references": [output.reference for output in outputs],
    }
    if empty := sum(not text.strip() for text in sides["predictions"]):
        yield f"{empty:,} of {len(outputs):,} predictions are empty, and score zero."
    for mark, pattern in _MARKS_OF_FORM.items():
        having = [
            side
            for side, texts in sides.items()
            if any(pattern.search(_SPECIAL_TOKEN.sub("", text)) for text in texts)
        ]
        if len(having) == 1:
            yield f"Words fail to match, as only the {having[0]} have {mark}; use one form of text."
    for side, texts in sides.items():
        yield from _special_tokens(side, texts)
        yield from _other_alphabets(side, texts)
        if outputs[0].context is not None:
            yield from _contexts_left(side, texts, [output.context or "" for output in outputs])
    if outputs[0].context is None:
        yield from _extra_sentences(outputs)
    yield from misalignment(outputs)


def _special_tokens(side: str, texts: Sequence[str]) -> Iterator[str]:
    found = [own for own in map(_SPECIAL_TOKEN.findall, texts) if own]
    if tokens := Counter(token for own in found for token in own):
        named = ", ".join(token for token, _ in tokens.most_common(6))
        yield (
            f"{len(found):,} of {len(texts):,} {side} hold special tokens ({named}), which are"
            " scored as text. Remove any that mark a start, an end or padding."
        )


def _other_alphabets(side: str, texts: Sequence[str]) -> Iterator[str]:
    def is_unread(text: str) -> bool:
        letters = list(filter(str.isalpha, text))
        return sum(not letter.isascii() for letter in letters) > _MOST_BEYOND_ASCII * len(letters)

    if lines := [n for n, text in enumerate(texts, 1) if not text.isascii() and is_unread(text)]:
        yield (
            f"ROUGE reads Latin letters only, a to z, and drops much of {len(lines):,} of"
            f" {len(texts):,} {side}, first on line {lines[0]}. The other scores expect English"
            " too, with spaces between words."
        )


def _contexts_left(side: str, texts: Sequence[str], contexts: Sequence[str]) -> Iterator[str]:
    def letters(text: str) -> str:  # Decoding may have changed the case and the spaces.
        return re.sub(r"\W", "", text.lower())

    pairs = zip(map(letters, texts), map(letters, contexts), strict=True)
    holding = sum(bool(context) and context in text for text, context in pairs)
    if holding > _MOST_ECHOES * len(texts):
        yield (
            f"{holding:,} of {len(texts):,} {side} hold their context, which is scored as if it"
            " were new; keep only what follows it."
        )


def _extra_sentences(outputs: Sequence[Output]) -> Iterator[str]:
    extra = Counter(len(sentences(o.prediction)) - len(sentences(o.reference)) for o in outputs)
    ((more, stories),) = extra.most_common(1)
    if more > 0 and stories >= max(_FEWEST_FOR_A_PATTERN, 2 * len(outputs) / 3):
        yield (
            f"{stories:,} of {len(outputs):,} predictions have more sentences than their"
            f" references, by {more}. If the context is left in them, remove it; --contexts"
            " checks that."
        )
