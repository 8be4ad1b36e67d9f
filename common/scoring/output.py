"""One system's text for one story, its words and sentences, and the trivial systems' texts."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from common.text.forms import split_punctuation
from common.text.sentences import split_sentences


@dataclass(frozen=True)
class Output:
    prediction: str
    reference: str
    context: str | None = None
    events: tuple[str, ...] | None = None

    def rewritten(self, change: Callable[[str], str]) -> "Output":
        """Returns a copy with `change` applied to each of its texts."""
        return Output(
            change(self.prediction),
            change(self.reference),
            self.context and change(self.context),
            self.events and tuple(map(change, self.events)),
        )

    def composed(self) -> "Output":
        """Returns a copy in which an accented letter is one character, however it was saved."""
        return self.rewritten(functools.partial(normalize, "NFC"))


def words(text: str) -> list[str]:
    """Returns the same tokens whatever the letter case, and whether punctuation is attached."""
    text = re.sub(r"``|''", '"', text.lower())
    # Treebank tokens set these apart, but they are parts of words: $4.50, 5% and boys'.
    text = re.sub(r"(?<=\$) (?=\d)|(?<=\d) (?=%)|(?<=s) (?='(?!\w))", "", text)
    return split_punctuation(re.sub(r"[;()]|:(?!\d)", r" \g<0> ", text)).split()


@functools.lru_cache(1 << 15)  # Several scores ask for each text's.
def sentences(text: str) -> tuple[str, ...]:
    """Returns the sentences of a text, each as its `words` with spaces between them."""
    return tuple(split_sentences(" ".join(words(text))))


def ngrams(tokens: Sequence[str], n: int) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[start:] for start in range(n)), strict=False))


def baselines(outputs: Sequence[Output]) -> dict[str, list[str]]:
    """Returns the predictions of each baseline that these stories have the inputs for."""
    found = {"another_story": [output.reference for output in (*outputs[1:], outputs[0])]}
    if outputs[0].context is not None:
        found["copy_last_sentence"] = [
            " ".join(sentences(o.context or "")[-1:] * len(sentences(o.reference))) for o in outputs
        ]
    if outputs[0].events:
        found["copy_events"] = [" ".join(f"{e} ." for e in o.events or ()) for o in outputs]
    return found
