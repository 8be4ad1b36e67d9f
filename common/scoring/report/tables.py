"""The comparison tables of systems that were scored alike."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from common.scoring.report import quoted
from common.scoring.report.systems import System, is_number
from common.scoring.tallies import p_values

_PERCENTAGES = {
    **{f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{f"rouge{n}": f"ROUGE-{n}" for n in "12L"},
    "ppl": "Perplexity",
    "cloze_accuracy": "Story Cloze",
}
_SHARES = {
    "event_adherence": "Event adherence",
    "lr2": "LR-2",
    "distinct4": "Distinct-4",
    "repetition": "Repetition",
    "coherence": "Coherence (GloVe)",
    "relevance": "Relevance (GloVe)",
    "coherence_encoder": "Coherence (encoder)",
    "relevance_encoder": "Relevance (encoder)",
}
HEADINGS = _PERCENTAGES | _SHARES


class Cell(NamedTuple):
    value: str
    interval: str = ""
    p: float | None = None

    @property
    def stars(self) -> str:
        return "" if self.p is None else "*" * ((self.p < 0.05) + (self.p < 0.01))


class Row(NamedTuple):
    name: str
    kind: str
    """`measured`, `baseline` or `quoted`."""
    cells: list[Cell]


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[Row]
    note: str


def tables(systems: Sequence[System], corpus: str) -> list[Table]:
    """The plain scores, then those that compare with the paper's. The systems share a signature."""
    first, stories = systems[0], systems[0].scores["count"]
    tests: list[Mapping[str, float]] = [
        p_values(first.scored.tallies, other.scored.tallies)
        if first.scored and other.scored
        else {}
        for other in systems[1:]
    ]
    note = "Brackets hold 95% bootstrap intervals over the stories."
    if any(tests):
        note += f" * and ** mark p < 0.05 and p < 0.01 in a paired test against {first.name}."

    def measured(columns: Sequence[str]) -> list[Row]:
        return [
            Row(system.name, "measured", [cell(system.scores, key, p) for key in columns])
            for system, p in zip(systems, [{}, *tests], strict=True)
        ]

    plain = [key for key in HEADINGS if any(key in system.scores for system in systems)]
    baselines = {n: x for system in systems for n, x in system.scores.get("baselines", {}).items()}
    rows = measured(plain) + [
        Row(f"Baseline: {name.replace('_', ' ')}", "baseline", [cell(x, key, {}) for key in plain])
        for name, x in baselines.items()
    ]
    found = [Table(f"Scores on {stories:,} stories", list(map(_heading, plain)), rows, note)]

    paper = "".join(re.findall(r"published:(\w+)", first.scores["signature"]))
    if (paper, corpus) in quoted.ROWS:
        columns = quoted.COLUMNS[paper]
        rows = measured(columns) + [
            Row(f"{name} (quoted)", "quoted", list(map(Cell, values.split())))
            for name, values in quoted.ROWS[paper, corpus].items()
        ]
        note += (
            f" Quoted rows are from {quoted.PAPERS[paper]}, on the whole test split of"
            f" {quoted.CORPORA[corpus]}; they compare only with scores on that split."
        )
        found.append(Table("By the paper's procedure", list(map(_heading, columns)), rows, note))
    return found


def _heading(key: str) -> str:
    plain = key.removesuffix("_published")
    return HEADINGS[plain] + " (as published)" * (plain != key)


def cell(scores: Mapping[str, Any], key: str, tests: Mapping[str, float]) -> Cell:
    if not is_number(scores.get(key)):
        return Cell("-")
    digits = 3 if key.removesuffix("_published") in _SHARES else 2
    bounds = [f"{bound:.{digits}f}" for bound in scores.get("intervals", {}).get(key, ())]
    return Cell(
        f"{scores[key]:.{digits}f}", f"[{', '.join(bounds)}]" * bool(bounds), tests.get(key)
    )
