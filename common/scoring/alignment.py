"""Whether each prediction belongs to the reference on its line."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from common.scoring.output import Output, words

Fits = Float[np.ndarray, " stories"]

_SHIFTS = 1, -1, 2, -2, 3, -3
_OTHER_STORIES = 20
# Among few stories, an ordinary system may not stand out from chance, so less is asked of it.
_STORIES, _STANDARD_ERRORS = (15, 40), (0.5, 3)
_CLEARLY_BETTER = 0.4  # A cosine, for one story.
# Within a shifted stretch, a prediction fits its own story better than its line's about this often.
_SHIFTED_WINS = 0.8
_FALSE_ALARMS = 1e-3


def misalignment(outputs: Sequence[Output]) -> Iterator[str]:
    """Yields a warning if all the predictions, or a stretch of them, fit other references."""
    count, fits = len(outputs), _fits(outputs)
    if len({output.reference for output in outputs}) < 2:
        return
    own = fits(0)
    shifted = {shift: fits(shift) for shift in _SHIFTS if 2 * abs(shift) <= count}
    evidence, lines, shift = max(
        ((*_best_stretch(np.sign(other - own)), shift) for shift, other in shifted.items()),
        key=lambda found: found[0],
    )
    others = np.array([fits(x) for x in set(np.linspace(1, count - 1, _OTHER_STORIES, dtype=int))])
    best = max(others.mean(1).max(), shifted[shift].mean())
    is_chance = best - own.mean() > _CLEARLY_BETTER / math.sqrt(count)
    if count >= _STORIES[0]:
        margin = np.interp(count, _STORIES, _STANDARD_ERRORS) * others.std() / math.sqrt(count)
        is_chance |= own.mean() <= others.mean() + margin
    if evidence > math.log(count * len(shifted) / _FALSE_ALARMS):
        yield (
            f"From about line {lines.start + 1} to {lines.stop}, the predictions fit the references"
            f" {'below' if shift > 0 else 'above'} better than their own: the lines are shifted by"
            f" {abs(shift)}, as by a missing line, a header or a line break in a text."
        )
    elif is_chance:
        yield (
            "The predictions fit their references no better than another story's: the lines are"
            " shifted or in another order, the split is wrong, or the system ignores its input."
        )


def _fits(outputs: Sequence[Output]) -> Callable[[int], Fits]:
    """Returns a function of a shift: each prediction's cosine with the reference so far below.

    Rare words weigh the most, as they are what tells one story from another.
    """
    references = [set(words(output.reference)) for output in outputs]
    predictions = [set(words(output.prediction)) for output in outputs]
    frequency = Counter(word for text in references for word in text)
    weights = {word: math.log(len(outputs) / count) for word, count in frequency.items()}

    def weight(text: set[str]) -> float:
        return math.fsum(weights.get(word, math.log(len(outputs))) for word in text)

    own, other = (np.array(list(map(weight, side))) for side in (predictions, references))

    def fits(shift: int) -> Fits:
        below = references[shift:] + references[:shift]
        shared = np.array([weight(a & b) for a, b in zip(predictions, below, strict=True)])
        return shared / np.sqrt(np.maximum(own * np.roll(other, -shift), 1e-12))

    return fits


def _best_stretch(signs: Fits) -> tuple[float, range]:
    """Returns the lines whose wins are likeliest under a shift, and their log odds against luck."""
    steps = np.log(1 + (2 * _SHIFTED_WINS - 1) * signs)
    totals = np.concatenate([[0], np.cumsum(steps)])
    gains = totals - np.minimum.accumulate(totals)
    stop = int(gains.argmax())
    return float(gains[stop]), range(int(totals[: stop + 1].argmin()), stop)
