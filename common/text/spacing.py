"""Closes the gaps that tokens leave in a text for people, beyond those that `join_tokens` does."""

import re

_NEGATED = frozenset(
    """do does did is are was were has have had could would should must might need ought dare
    ai ca wo sha""".split()
)
_IRREGULAR = {"can": "can't", "will": "won't", "shall": "shan't"}
_GAPS = (
    (r"(?i)\b(gim|lem) me\b", r"\1me"),
    (r"(?i)(?<!\w)'t (is|was)\b", r"'t\1"),
    (r"(?i)\b([od]) ?' (?=\[)", r"\1'"),
    (r"(?<=[$£€#]) (?=\.?\d)", ""),
    (r"(?<=\d) \$(?! ?\.?\d)", "$"),
    (r"(?<=[\[{]) | (?=[\]}])", ""),
    (r"(?<=\]) (?=-\w|s\b)|(?<=\w-) (?=\[)|(?<=\]) - (?=\[)", lambda gap: gap[0].strip()),
    (r"(?i)\b(\w|at) & (\w)\b", r"\1&\2"),
    (r"(?<!\S)' ([^']+?) '(?!\w)", r"'\1'"),
    (r"(?<=\S) '(?![\w'\[])", "'"),
)


def mend_negations(text: str) -> str:
    """Joins "n't" to a verb that takes it. After any other word it becomes "not"."""

    def mended(match: re.Match[str]) -> str:
        word = match[1] or ""
        if word.lower() in _NEGATED:
            return f"{word}n't"
        return _IRREGULAR.get(word) or (f"{word} not" if word else "not")

    return re.sub(r"(?:\b(\w+?) ?)?n't(?: n't)*\b", mended, text)


def close_gaps(text: str) -> str:
    """Returns the text with quotes, brackets and signs against the words that they belong to."""
    for pattern, replacement in _GAPS:
        text = re.sub(pattern, replacement, text)
    first, *parts = re.split(r"``|''|\"", text)
    text, quoted = first, False
    for place, part in enumerate(parts, 1):
        # A last quote without a partner opens nothing if it is an inch sign, or no word follows.
        is_stray = place == len(parts) and (text.rstrip()[-1:].isdigit() or not part.strip(" .!?"))
        quoted = not (quoted or is_stray)
        text = f'{text}"{part.lstrip()}' if quoted else f'{text.rstrip()}"{part}'
    return text
