"""The text that a user wants every output to start with, and the outputs that follow from it."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from common.base.errors import require
from common.data.codec import Codec

log = logging.getLogger("storygen")


@dataclass(frozen=True)
class Prefix:
    """Tokens lose names, capitals and unknown words, so the text is put back as it was given."""

    codec: Codec
    text: str
    ids: tuple[int, ...]

    @classmethod
    def of(cls, codec: Codec, text: str | None) -> "Prefix":
        """Returns the prefix for a text in either form. Without one, outputs stay as they are."""
        require(isinstance(text, str | None), "prefix must be one string, which every text shares")
        text = " ".join((text or "").split())
        if not text:
            return cls(codec, "", ())
        ids = tuple(codec.encode_prefix(text))
        require(codec.special.end not in ids, "the prefix holds the token that ends a text")
        if unknown := codec.tokenizer.unknown_words(codec.form.to_corpus(text)):
            log.warning(
                "The model reads these words of the prefix as unknown: %s", " ".join(unknown)
            )
        return cls(codec, text, ids)

    def raw(self, tokens: Iterable[int]) -> str:
        """Returns the text of tokens that start with `ids`, in the corpus' form."""
        whole = self.codec.decode(tokens)
        if not self.text:
            return whole
        return _with_start(whole, self.codec.decode(self.ids), self.codec.form.to_corpus(self.text))

    def prompts(self, others: Sequence[str]) -> list[str]:
        """Returns all the texts that supply names and spellings: `others`, and the prefix."""
        return [*others, self.text] if self.text else list(others)

    def ordinary(self, raw: str, prompts: Sequence[str], seed: int = 0) -> str:
        """Returns what `raw` gave as text for people, with the names in `prompts` and its own."""
        form = self.codec.form
        if not self.text:
            return form.to_ordinary(raw, prompts, seed)
        prompts = self.prompts(prompts)
        start = form.spelled(form.to_corpus(self.text), prompts)
        # Names come last, so that those of the sequel follow from the ones that were typed.
        return form.named(_with_start(form.spelled(raw, prompts), start, self.text), prompts, seed)


def _with_start(whole: str, old: str, new: str) -> str:
    """Replaces the start of `whole`, which is `old` but for what its sequel did to its spaces."""
    if not old:
        return f"{new} {whole}".strip()
    ends = (place for place, character in enumerate(whole, 1) if character != " ")
    end = next(itertools.islice(ends, len(old.replace(" ", "")) - 1, None), len(whole))
    return new + whole[end:]
