"""The figures of one column: each system's mean, the best of them, and each one's test."""

from collections.abc import Mapping, Sequence
from statistics import stdev
from typing import Any, NamedTuple

import numpy as np

from common.scoring.report import significance
from common.scoring.report.columns import Column
from common.scoring.report.comparability import obstacle
from common.scoring.report.runs import Run, is_number
from common.scoring.report.systems import System

BETTER, WORSE, UNCLEAR = "better", "worse", "not significant"
WITHIN_SEEDS, INCOMPARABLE = "within seed range", "does not compare"


class Cell(NamedTuple):
    value: str
    interval: str = ""
    sd: str = ""
    """The standard deviation over seeds."""
    p: float | None = None
    verdict: str = ""
    is_best: bool = False

    @property
    def mark(self) -> str:
        mark = {BETTER: "▲", WORSE: "▼", INCOMPARABLE: "†"}.get(self.verdict, "")
        return 2 * mark if self.p is not None and self.p < 0.01 else mark

    @property
    def spread(self) -> str:
        return f"± {self.sd}" if self.sd else ""

    @property
    def finding(self) -> str:
        if self.p is None:
            return self.verdict
        # The test draws too few swaps to tell smaller values apart.
        p = "p < 0.001" if self.p < 0.001 else f"p = {self.p:.3f}"
        return p if self.verdict == UNCLEAR else f"{self.verdict}, {p}"


def plain_cell(scores: Mapping[str, Any], column: Column) -> Cell:
    """Returns one stored score with its interval, or a dash if there is none."""
    if not is_number(scores.get(column.key)):
        return Cell("-")
    bounds = scores.get("intervals", {}).get(column.key, ())
    return Cell(_digits(scores[column.key], column), _interval(bounds, column))


def run_cell(run: Run, scores: Mapping[str, Any], column: Column, runs: Sequence[Run]) -> Cell:
    """Returns a figure of `run` or of one of its baselines, marked if it does not compare."""
    cell = plain_cell(scores, column)
    is_marked = cell.value != "-" and obstacle(run, column.key, runs)
    return cell._replace(verdict=INCOMPARABLE) if is_marked else cell


def system_cells(
    systems: Sequence[System], column: Column, swaps: Sequence[significance.Swaps]
) -> list[Cell]:
    """Returns a cell for each system, with the others tested against the first."""
    runs, key = [run for system in systems for run in system.runs], column.key
    cells, comparable = {}, []
    for system in systems:
        cells[system] = _mean_cell(system, column)
        if system.has(key) and any(obstacle(run, key, runs) for run in system.runs):
            cells[system] = cells[system]._replace(verdict=INCOMPARABLE)
        elif system.has(key):
            comparable.append(system)

    # As shown, so that figures that read the same are marked the same.
    values = {float(cells[system].value) for system in comparable}
    for index, system in enumerate(comparable):
        best = max(values) if column.direction == "higher" else min(values)
        is_best = len(values) > 1 and float(cells[system].value) == best
        p, verdict = None, ""
        if index and comparable[0] is systems[0]:
            p, verdict = _test(comparable, index, column, swaps)
        cells[system] = cells[system]._replace(is_best=is_best, p=p, verdict=verdict)
    return list(cells.values())


def _test(
    systems: Sequence[System], index: int, column: Column, swaps: Sequence[significance.Swaps]
) -> tuple[float | None, str]:
    first, other, key = systems[0], systems[index], column.key
    gap = significance.mean_score(other, key) - significance.mean_score(first, key)
    widest = significance.seed_range(systems, key)
    if widest is not None and abs(gap) <= widest + 1e-9:
        return None, WITHIN_SEEDS
    ours, theirs = significance.mean_tally(first, key), significance.mean_tally(other, key)
    if ours is None or theirs is None:
        return None, ""
    error = significance.seed_error(significance.seed_values(systems, key), (0, index))
    p = significance.p_value(key, ours, theirs, error, swaps)
    if p >= 0.05:
        return p, UNCLEAR
    return p, BETTER if (gap > 0) == (column.direction == "higher") else WORSE


def _mean_cell(system: System, column: Column) -> Cell:
    key = column.key
    if not system.has(key):
        return Cell("-")
    if len(system.runs) == 1:
        return plain_cell(system.runs[0].scores, column)
    by_model = [
        [run.scores.get("intervals", {}).get(key) for run in runs] for runs in system.models
    ]
    bounds = []
    if all(map(all, by_model)):
        bounds = np.mean([np.mean(own, axis=0) for own in by_model], axis=0).tolist()
    return Cell(
        _digits(significance.mean_score(system, key), column),
        _interval(bounds, column),
        _digits(stdev(run.scores[key] for run in system.runs), column),
    )


def _digits(value: float, column: Column) -> str:
    return f"{value:.{column.digits}f}"


def _interval(bounds: Sequence[float], column: Column) -> str:
    return f"[{', '.join(_digits(bound, column) for bound in bounds)}]" if bounds else ""
