"""The perplexity per word on those stories whose every word is known to all models of a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from common.scoring.perplexity import BOUND, PER_WORD, UNKNOWN_SHARE
from common.scoring.report.runs import Run
from common.scoring.tallies import intervals, value_of

KNOWN, KNOWN_STORIES = "ppl_known", "known_stories"


def with_known_words(runs: Sequence[Run]) -> list[Run]:
    """Returns runs on the same references with that score added, if some word is unknown.

    All are scored on the same stories. On its own choice of them, a model with a small vocabulary
    would get only the easy ones.
    """
    tallies = [run.scored.tallies if run.scored else {} for run in runs]
    is_known = np.all([x[UNKNOWN_SHARE][:, 0] == 0 for x in tallies if UNKNOWN_SHARE in x], axis=0)
    if is_known.all() or not is_known.any():
        return list(runs)
    return [_with_score(run, is_known) for run in runs]


def _with_score(run: Run, is_known: np.ndarray) -> Run:
    suffix = BOUND if PER_WORD + BOUND in run.scores else ""
    if run.scored is None or PER_WORD + suffix not in run.scored.tallies:
        return run
    key, tally = KNOWN + suffix, run.scored.tallies[PER_WORD + suffix] * is_known[:, None]
    scores = {
        **run.scores,
        key: float(value_of(key, tally.sum(0))),
        KNOWN_STORIES: int(is_known.sum()),
        "intervals": run.scores.get("intervals", {}) | intervals({key: tally[is_known]}),
    }
    scored = replace(run.scored, tallies={**run.scored.tallies, key: tally})
    return replace(run, scores=scores, scored=scored)
