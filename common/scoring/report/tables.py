"""The comparison tables of systems that were scored on the same references."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from common.scoring.report import notes, quoted
from common.scoring.report.cells import Cell, plain_cell, run_cell, system_cells
from common.scoring.report.columns import PLAIN, Column, column_of
from common.scoring.report.runs import Run
from common.scoring.report.significance import random_swaps
from common.scoring.report.systems import System

HEADINGS = {key: column.heading for key, column in PLAIN.items()}
_COLUMNS_ON_A4 = 7


class Row(NamedTuple):
    name: str
    kind: str
    """`measured`, `baseline`, `quoted`, or `run` for one seed of a measured system."""
    cells: list[Cell]
    seeds: int | None = None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.seeds} seeds)" if (self.seeds or 0) > 1 else self.name


class Table(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[Row]
    notes: list[str]

    @property
    def parts(self) -> list["Table"]:
        """The table in pieces that fit a printed page, split between families of columns."""
        edges, end = [0], 0
        for _, family in itertools.groupby(self.columns, lambda column: column.family):
            size = len(list(family))
            if end + size - edges[-1] > _COLUMNS_ON_A4:
                edges.append(end)
            end += size
        return [
            self._replace(
                columns=self.columns[a:b],
                rows=[row._replace(cells=row.cells[a:b]) for row in self.rows],
            )
            for a, b in itertools.pairwise([*edges, end])
        ]

    @property
    def definitions(self) -> dict[str, list[str]]:
        """The headings that each definition is for."""
        found: dict[str, list[str]] = {}
        for column in self.columns:
            found.setdefault(column.definition, []).append(column.heading)
        return found


def tables(systems: Sequence[System], corpus: str) -> list[Table]:
    """Returns the plain scores, those that compare with the paper's, and those of each seed."""
    runs = [run for system in systems for run in system.runs]
    paper, stories = runs[0].signature.paper, runs[0].scores["count"]
    plain = [column for key, column in PLAIN.items() if any(key in run.scores for run in runs)]
    published = []
    if (paper, corpus) in quoted.ROWS:
        published = [column_of(key, paper) for key in quoted.COLUMNS[paper]]
        if any("repetition_published" in run.scores for run in runs):
            published.append(column_of("repetition_published", paper))
    every = list(dict.fromkeys([*plain, *published]))
    swaps = random_swaps(stories) if len(systems) > 1 else []
    cells = {column: system_cells(systems, column, swaps) for column in every}

    def compared(title: str, columns: list[Column], more: list[Row], on_more: list[str]) -> Table:
        rows = [
            Row(system.name, "measured", [cells[x][n] for x in columns], len(system.runs))
            for n, system in enumerate(systems)
        ]
        on_tests = notes.on_tests(systems, columns, [row.cells for row in rows])
        return _table(title, columns, rows + more, on_tests + on_more)

    names = list(dict.fromkeys(name for run in runs for name in run.baselines))
    rows = [_baseline(name, plain, runs) for name in names]
    on_plain = notes.on_unknown_words(systems) + notes.on_baselines(names)
    found = [compared(f"Scores on {stories:,} stories", plain, rows, on_plain)]
    if published:
        rows = _quoted(quoted.ROWS[paper, corpus], len(published))
        on_quoted = notes.on_quoted(systems, paper, corpus)
        found.append(compared("By the paper's procedure", published, rows, on_quoted))
    if seeded := [system for system in systems if len(system.runs) > 1]:
        rows = [
            Row(run.name, "run", [run_cell(run, run.scores, x, runs) for x in every], 1)
            for system in seeded
            for run in system.runs
        ]
        found.append(_table("Each seed", every, rows, notes.on_runs(seeded)))
    return found


def cell(scores: Mapping[str, Any], key: str, tests: Mapping[str, float]) -> Cell:
    """Returns one plain score of one file, as a model's card shows it."""
    return plain_cell(scores, PLAIN[key])._replace(p=tests.get(key))


def _table(title: str, columns: list[Column], rows: list[Row], more: list[str]) -> Table:
    on_figures = notes.on_figures([cell for row in rows for cell in row.cells])
    return Table(title, columns, rows, on_figures + more)


def _baseline(name: str, columns: Sequence[Column], runs: Sequence[Run]) -> Row:
    cells = []
    for column in columns:
        # Any run may have brought it, and one that compares is preferred.
        found = [run_cell(x, x.baselines.get(name, {}), column, runs) for x in runs]
        cells.append(min(found, key=lambda cell: (cell.value == "-", cell.verdict)))
    return Row(f"Baseline: {name.replace('_', ' ')}", "baseline", cells)


def _quoted(figures: Mapping[str, str], columns: int) -> list[Row]:
    rows = []
    for name, text in figures.items():
        values = text.split()
        values += ["-"] * (columns - len(values))
        rows.append(Row(f"{name} (quoted)", "quoted", list(map(Cell, values))))
    return rows
