"""Scores by each paper's own procedure, which exist only to compare with its tables."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from common.scoring.output import Output
from common.scoring.overlap import Texts, bleu
from common.scoring.tallies import Tallies
from common.text.tokenizer import Tokenizer

SHGN_ROUGE_WEIGHT = 1.2
_ETRICA_BATCH_SIZE = 10
# The spaces that `transformers` takes out when it decodes.
_BEFORE_MARK = re.compile(r" (?=[.,!?]|n't|'(?:m|s|ve|re))")


def shgn_bleu(outputs: Sequence[Output]) -> Tallies:
    sides = [o.prediction for o in outputs], [o.reference for o in outputs]
    predictions, references = ([text.lower().split() for text in side] for side in sides)
    return bleu(predictions, references, "_published")


def etrica_tokens(texts: Sequence[str], tokenizer: Tokenizer) -> Texts:
    """Subword tokens of the text with its punctuation attached."""
    attached = (_BEFORE_MARK.sub("", " ".join(text.split())).replace(" ' ", "'") for text in texts)
    return [list(map(str, tokenizer.encode(text))) for text in attached]


def etrica_perplexity(
    losses: Float[np.ndarray, " stories"], lengths: Int[np.ndarray, " stories"]
) -> float:
    """From the mean over batches of a mean over positions, where padding has no loss."""
    starts = np.arange(0, len(losses), _ETRICA_BATCH_SIZE)
    positions = np.maximum.reduceat(lengths, starts) * np.diff([*starts, len(losses)])
    return float(np.exp(np.mean(np.add.reduceat(losses, starts) / positions)))
