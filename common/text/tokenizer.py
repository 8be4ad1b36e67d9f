"""Tokenizers of subwords, and of whole words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import tokenizers
from tokenizers.implementations import BertWordPieceTokenizer, ByteLevelBPETokenizer

from common.base.errors import UserError, require
from common.text.story import CONTROL

# The start, end and padding tokens: BART's or GPT-2's, and BERT's.
_MARKS = ("<s>", "</s>", "<pad>"), ("<|endoftext|>",) * 3
_WORDPIECE_MARKS = "[CLS]", "[SEP]", "[PAD]"
UNKNOWN = "<unk>"
_BATCH = 8192  # Texts. The backend's results take far more memory than their ids.

# WordPiece splits every punctuation mark off and forgets where the spaces were.
_WORDPIECE_JOINS = (
    (r"(?<=\w) ' (?=(?:s|t|d|m|re|ve|ll|clock)\b)", "'"),
    (r"(?<=s) '(?= )", "'"),
    (r"(?<=\w) - (?=\w)", "-"),
    (r"(?<=\d) ([.:]) (?=\d)", r"\1"),
    (r"\$ (?=\d)", "$"),
)


class Tokenizer:
    """BART's, RoBERTa's and GPT-2's byte-level BPE, BERT's WordPiece, or whole words."""

    def __init__(self, definition: str) -> None:
        self._backend = tokenizers.Tokenizer.from_str(definition)
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = True  # A "</s>" in a user's text stays text.
        self._wordpiece = isinstance(self._backend.model, tokenizers.models.WordPiece)
        held = (x for x in _MARKS if self._backend.token_to_id(x[0]) is not None)
        marks = _WORDPIECE_MARKS if self._wordpiece else next(held, _MARKS[0])
        self.start, self.end, self.pad = map(self.id_of, marks)

    @classmethod
    def from_folder(cls, folder: Path) -> "Tokenizer":
        """Reads `tokenizer.json`, or the vocabulary files that older checkpoints have instead."""
        try:
            return cls(_definition(folder))
        except Exception as error:  # `tokenizers` raises a bare Exception.
            raise UserError(f"{folder}: cannot read its tokenizer: {error}") from None

    @classmethod
    def of_words(cls, texts: Iterable[str], size: int | None, min_count: int) -> "Tokenizer":
        """Returns a tokenizer of the texts' commonest words, with `size` tokens at most."""
        marks = [*_MARKS[0], UNKNOWN]
        counts = Counter(word for text in texts for word in text.split() if word not in marks)
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        words = [*marks, *(word for word in ranked if counts[word] >= min_count)][:size]
        require(len(words) > len(marks), "data.vocabulary and data.min_count leave no words")
        numbers = {word: number for number, word in enumerate(words)}
        backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, UNKNOWN))
        backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
        backend.add_special_tokens(marks)
        return cls(backend.to_str())

    @property
    def is_word_level(self) -> bool:
        return isinstance(self._backend.model, tokenizers.models.WordLevel)

    def __len__(self) -> int:
        return self._backend.get_vocab_size()

    def to_json(self) -> str:
        return self._backend.to_str()

    def with_special_tokens(self, tokens: Sequence[str]) -> "Tokenizer":
        backend = tokenizers.Tokenizer.from_str(self.to_json())
        backend.add_special_tokens(list(tokens))
        return Tokenizer(backend.to_str())

    def id_of(self, token: str) -> int:
        found = self._backend.token_to_id(token)
        if found is None:
            raise UserError(f"the tokenizer has no {token} token")
        return found

    def token_of(self, number: int) -> str:
        return str(self._backend.id_to_token(number))

    def spell(self, ids: Iterable[int]) -> str:
        """Returns the text that gives these ids, with its special tokens."""
        return self._backend.decode([int(token) for token in ids], skip_special_tokens=False)

    def encode(self, text: str) -> list[int]:
        """Returns the ids of the text alone, without start and end marks."""
        return self._backend.encode(text, add_special_tokens=False).ids

    def encode_many(self, texts: Sequence[str]) -> list[list[int]]:
        """Does what `encode` does for each text, on every core."""
        batches = (list(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH))
        encode = self._backend.encode_batch_fast
        return [x.ids for batch in batches for x in encode(batch, add_special_tokens=False)]

    def encode_words(self, text: str) -> list[int]:
        """Returns the ids as in mid-sentence, so that a word has the same wherever it stands."""
        return self.encode(" " + text)

    def unknown_words(self, text: str) -> list[str]:
        """Returns the words of the text that become the unknown token. Byte-level BPE has none."""
        unknown = getattr(self._backend.model, "unk_token", None)
        number = self._backend.token_to_id(unknown) if unknown else None
        found = self._backend.encode(text, add_special_tokens=False)
        spans = (span for x, span in zip(found.ids, found.offsets, strict=True) if x == number)
        return [text[start:end] for start, end in spans]

    def enclose(self, ids: Iterable[int]) -> list[int]:
        return [self.start, *ids, self.end]

    def decode(self, ids: Iterable[int]) -> str:
        """Returns one line of text, without special tokens."""
        known = [int(token) for token in ids]
        if not self._wordpiece:
            # Bytes can spell control characters, which would make a file of stories binary.
            return CONTROL.sub("\ufffd", " ".join(self._backend.decode(known).split()))
        pieces = filter(None, map(self._backend.id_to_token, known))
        text = " ".join(p for p in pieces if not re.fullmatch(r"\[\w+\]", p)).replace(" ##", "")
        for pattern, replacement in _WORDPIECE_JOINS:
            text = re.sub(pattern, replacement, text)
        return text.removeprefix("##")


def _definition(folder: Path) -> str:
    if (folder / "tokenizer.json").is_file():
        return (folder / "tokenizer.json").read_text(encoding="utf-8")
    if (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file():
        bpe = ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))
        marks = "<s>", "<pad>", "</s>", "<unk>", "<|endoftext|>"
        bpe.add_special_tokens([mark for mark in marks if bpe.token_to_id(mark) is not None])
        return bpe.to_str()
    if (folder / "vocab.txt").is_file():
        words = (folder / "vocab.txt").read_text(encoding="utf-8").split()
        cased = any(word.isalpha() and word.istitle() for word in words)
        return BertWordPieceTokenizer(str(folder / "vocab.txt"), lowercase=not cased).to_str()
    raise FileNotFoundError("no tokenizer.json, vocab.json with merges.txt, or vocab.txt")
