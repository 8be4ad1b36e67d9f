"""Compares systems on one self-contained page, and prints the tables as Markdown.

storygen-report runs/roc runs/roc-bart --output report.html
storygen-report Ours=ours.json Theirs=theirs.json --output report.html --latex table.tex

A system is a run folder that has been evaluated, or a file from `evaluate --output`.
The others are tested against the first. Runs that differ only in seed are averaged,
as are files that are given the same NAME.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from common.base import cli
from common.base.outputs import claimed, write_files, write_lines
from common.scoring.pages import render
from common.scoring.report import formats, quoted
from common.scoring.report.comparability import comparability_warnings
from common.scoring.report.known_words import with_known_words
from common.scoring.report.runs import read_runs
from common.scoring.report.samples import samples
from common.scoring.report.systems import System, group_by_references, group_seeds
from common.scoring.report.tables import tables

log = logging.getLogger("storygen")


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    add = parser.add_argument
    add("systems", nargs="+", metavar="[NAME=]RUN_OR_METRICS")
    add("--output", type=Path, default="report.html", metavar="FILE", help="the page")
    for name in ("Markdown", "LaTeX", "CSV"):
        add(f"--{name.lower()}", type=Path, metavar="FILE", help=f"the tables as {name}")
    add("--samples", type=cli.positive_int, default=10, metavar="N", help="stories to show")
    add(
        "--quoted",
        choices=[*quoted.CORPORA, "none"],
        help="the corpus whose rows to quote from the paper (default: the model's, or roc)",
    )
    args = parser.parse_intermixed_args(argv)
    # Here, so that --help does not wait for Matplotlib.
    from common.scoring.report.charts import sentence_charts, training_charts

    files = args.output, args.markdown, args.latex, args.csv
    with claimed(*files):
        runs, journals = read_runs(args.systems)
    groups = [group_seeds(with_known_words(own)) for own in group_by_references(runs)]
    warnings = comparability_warnings(groups)
    for system in (system for group in groups for system in group):
        warnings += [f"{run.name}: {text}" for run in system.runs for text in run.warnings]
    for warning in warnings:
        log.warning("warning: %s", warning)

    sections, every = [], []
    for group in groups:
        own = tables(group, args.quoted or _corpus(group))
        every += own
        sections.append((_signatures(group), own, sentence_charts(group)))
    markdown, latex = formats.markdown(every, warnings), formats.latex(every, warnings)
    page = render(
        "report/page.html",
        warnings=warnings,
        sections=sections,
        training=training_charts(journals, runs),
        stories=[samples(group, args.samples) for group in groups],
        sources={"Markdown": markdown, "LaTeX": latex} if every else {},
    )
    write_lines([markdown])
    texts = zip(files, (page, markdown, latex, formats.spreadsheet(every)), strict=True)
    write_files({file: f"{text}\n" for file, text in texts if file})
    log.info("Wrote %s", args.output)


def _corpus(systems: Sequence[System]) -> str:
    named = (system.runs[0].scores.get("data", {}).get("corpus") for system in systems)
    return next(filter(None, named), "roc")


def _signatures(systems: Sequence[System]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for system in systems:
        for run in system.runs:
            names.setdefault(run.scores["signature"], []).append(run.name)
    return names


def run() -> None:
    cli.run(main)
