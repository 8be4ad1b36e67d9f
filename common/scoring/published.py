"""Scores by each paper's own procedure, which exist only to compare with its tables."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from common.scoring.output import Output
from common.scoring.overlap import bleu, repetition, rouge
from common.scoring.scored import Scored
from common.text.forms import lower, split_punctuation
from common.text.sentences import split_sentences
from common.text.tokenizer import Tokenizer

_SUFFIX = "_published"
_SHGN_ROUGE_WEIGHT = 1.2
_ETRICA_BATCH_SIZE = 10
# The spaces that `transformers` takes out when it decodes.
_BEFORE_MARK = re.compile(r" (?=[.,!?]|n't|'(?:m|s|ve|re))")
# What both papers' corpora lack, and the way to be rid of it.
_DEPARTURES = {"upper-case letters": lower, "attached punctuation": split_punctuation}
# Of a score's range. Stray commas move the SHGN authors' own BLEU-1 by 0.35 of 100.
_NOTICEABLE = 0.005


def published(outputs: Sequence[Output], paper: str, tokenizer: Tokenizer | None) -> Scored:
    """Returns the paper's scores, with a warning for each way in which the text's form moves them.

    Without BART's `tokenizer`, EtriCA's subword scores are left out.
    """

    def score(outputs: Sequence[Output]) -> Scored:
        return _shgn(outputs) if paper == "shgn" else _etrica(outputs, tokenizer)

    scored = score(outputs)
    for cause, change in _DEPARTURES.items():
        changed = [output.rewritten(change) for output in outputs]
        if changed == outputs:
            continue
        now, then = scored.values, score(changed).values
        moves = {
            name: abs(now[name] - then[name]) / (100 if name.startswith(("bleu", "rouge")) else 1)
            for name in now
            if name.endswith(_SUFFIX) and name in then
        }
        if moved := [name for name in moves if moves[name] > _NOTICEABLE]:
            scored.warnings.append(
                f"The texts have {cause}, which the paper's corpus has not, and that moves"
                f" {', '.join(moved)}. The first is {now[moved[0]]:.4g}, and would be"
                f" {then[moved[0]]:.4g} without."
            )
    return scored


def _shgn(outputs: Sequence[Output]) -> Scored:
    sides = [o.prediction for o in outputs], [o.reference for o in outputs]
    predictions, references = ([text.lower().split() for text in side] for side in sides)
    inflated = rouge(*sides, weight=_SHGN_ROUGE_WEIGHT)["rougeL"]
    return Scored(outputs, {f"rougeL{_SUFFIX}": inflated, **bleu(predictions, references, _SUFFIX)})


def _etrica(outputs: Sequence[Output], tokenizer: Tokenizer | None) -> Scored:
    sides = [_decoded(o.prediction) for o in outputs], [_decoded(o.reference) for o in outputs]
    scored = Scored(outputs, rouge(*sides, _SUFFIX))
    if outputs[0].context is not None:
        # The authors join the context, as the corpus has it, to the decoded story.
        stories = [
            (split_sentences(o.context or ""), list(map(_decoded, split_sentences(o.prediction))))
            for o in outputs
        ]
        scored.add_by_sentence(f"repetition{_SUFFIX}", [repetition(*x, 2) for x in stories])
    if tokenizer:
        predictions, references = (
            [list(map(str, ids)) for ids in tokenizer.encode_many(side)] for side in sides
        )
        scored.add_tokens(predictions, references, _SUFFIX)
    return scored


def _decoded(text: str) -> str:
    return _BEFORE_MARK.sub("", " ".join(text.split())).replace(" ' ", "'")


def etrica_perplexity(
    losses: Float[np.ndarray, " stories"], lengths: Int[np.ndarray, " stories"]
) -> float:
    """Returns the perplexity from a mean over batches of a mean over positions, padding too."""
    starts = np.arange(0, len(losses), _ETRICA_BATCH_SIZE)
    positions = np.maximum.reduceat(lengths, starts) * np.diff([*starts, len(losses)])
    return float(np.exp(np.mean(np.add.reduceat(losses, starts) / positions)))
