"""A model's perplexities, each under a name that says which others it compares with."""

import math
import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from common.base.cache import fingerprint
from common.scoring.output import words
from common.scoring.tallies import Tallies, Tally
from common.text.tokenizer import Tokenizer

SUBWORDS, WORD_LEVEL, PER_WORD, BOUND = "ppl", "ppl_word_level", "ppl_per_word", "_bound"
UNKNOWN_SHARE = "unknown_share"

# Each of a to z, and the word's end, has a thirtieth. The other 230 bytes share the last tenth.
_LETTER_COST, _OTHER_COST = math.log(30), math.log(2300)
_LETTERS = frozenset(string.ascii_lowercase.encode())


def token_perplexity_name(is_word_level: bool, is_exact: bool) -> str:
    """Returns the name of a model's perplexity per token of its own."""
    return (WORD_LEVEL if is_word_level else SUBWORDS) + ("" if is_exact else BOUND)


def token_perplexity_key(scores: Mapping[str, Any]) -> str:
    """Returns which of those names the scores have, or `ppl` if they are not a model's."""
    names = (name + suffix for name in (SUBWORDS, WORD_LEVEL) for suffix in ("", BOUND))
    return next((name for name in names if name in scores), SUBWORDS)


def perplexities(
    per_token: Tally,
    totals: Float[np.ndarray, " stories"],
    references: Sequence[str],
    tokenizer: Tokenizer,
    is_exact: bool,
) -> tuple[Tallies, dict[str, Any]]:
    """Returns the tallies of the perplexities per token and per word, and what the tokens are.

    `totals` are the references' whole negative log-likelihoods, with any separators. The unknown
    token stands for every word that a vocabulary lacks, so a small one makes any text easy.
    Charging for each such word's spelling makes every model's loss that of the text itself.
    """
    unknown = list(map(tokenizer.unknown_words, references))
    spelling = np.array([sum(map(spelling_cost, own)) for own in unknown])
    counts = np.array([len(words(text)) for text in references], float)
    per_word = np.stack([totals + spelling, counts + 1], axis=1)  # The end counts as a word.
    tallies = {
        token_perplexity_name(tokenizer.is_word_level, is_exact): per_token,
        PER_WORD if is_exact else PER_WORD + BOUND: per_word,
        UNKNOWN_SHARE: np.stack([list(map(len, unknown)), counts], axis=1),
    }
    return tallies, {"tokens": _token_facts(tokenizer, references, tallies[UNKNOWN_SHARE])}


def spelling_cost(word: str) -> float:
    """Returns the word's negative log-likelihood in one fixed distribution over all strings."""
    return _LETTER_COST + sum(_LETTER_COST if x in _LETTERS else _OTHER_COST for x in word.encode())


def _token_facts(tokenizer: Tokenizer, references: Sequence[str], unknown: Tally) -> dict[str, Any]:
    """Returns what a model's tokens are. Perplexities per token compare if `sha256` is equal."""
    if tokenizer.is_word_level:
        tokens = sorted(map(tokenizer.token_of, range(len(tokenizer))))
    else:  # By how they cut the references, since BART and GPT-2 number the same ones differently.
        tokens = [tokenizer.token_of(x) for own in tokenizer.encode_many(references) for x in own]
    unknown_words, reference_words = map(int, unknown.sum(0))
    return {
        "kind": "words" if tokenizer.is_word_level else "subwords",
        "vocabulary": len(tokenizer),
        "sha256": fingerprint(tokens),
        "reference_words": reference_words,
        "unknown_words": unknown_words,
    }
