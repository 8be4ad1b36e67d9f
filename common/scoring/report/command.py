"""Compares systems on one self-contained page, and prints the tables as Markdown.

storygen-report runs/roc runs/roc-bart --output report.html
storygen-report Ours=ours.json Theirs=theirs.json --output report.html --latex table.tex

A system is a run folder that has been evaluated, or a file from `evaluate --output`.
The others are tested against the first.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from common import cli
from common.outputs import claimed, write_files, write_lines
from common.scoring.pages import render
from common.scoring.report import formats, quoted
from common.scoring.report.samples import samples
from common.scoring.report.systems import System, read_systems
from common.scoring.report.tables import tables

log = logging.getLogger("storygen")

# What may differ between systems with one signature, and what then does not compare.
_DEPENDENT = {
    "reference": "references are spelled differently, which changes the published scores",
    "context": "contexts differ, which changes repetition and relevance",
    "events": "events differ, which changes event adherence",
}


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
        systems, journals = read_systems(args.systems)
    groups: dict[str, list[System]] = {}
    for system in systems:
        groups.setdefault(system.scores["signature"], []).append(system)
    warnings = _warnings(list(groups.values()))
    for warning in warnings:
        log.warning("warning: %s", warning)

    compared = {
        signature: tables(group, args.quoted or _corpus(group))
        for signature, group in groups.items()
    }
    every = [table for own in compared.values() for table in own]
    markdown, latex = formats.markdown(every), formats.latex(every)
    sections = [
        (signature, compared[signature], sentence_charts(group), samples(group, args.samples))
        for signature, group in groups.items()
    ]
    page = render(
        "report/page.html",
        warnings=warnings,
        sections=sections,
        training=training_charts(journals),
        sources={"Markdown": markdown, "LaTeX": latex} if every else {},
    )
    write_lines([markdown])
    texts = zip(files, (page, markdown, latex, formats.spreadsheet(every)), strict=True)
    write_files({file: f"{text}\n" for file, text in texts if file})
    log.info("Wrote %s", args.output)


def _corpus(systems: Sequence[System]) -> str:
    return next(filter(None, (x.scores.get("data", {}).get("corpus") for x in systems)), "roc")


def _warnings(groups: Sequence[Sequence[System]]) -> list[str]:
    warnings = []
    if len(groups) > 1:
        sides = " against ".join(", ".join(system.name for system in group) for group in groups)
        warnings.append(
            f"The signatures differ ({sides}): they were scored on other references or by another "
            "procedure. Their figures do not compare, so each signature has its own tables."
        )
    for group in groups:
        for part, effect in _DEPENDENT.items():
            given = {repr([getattr(o, part) for o in x.scored.outputs]) for x in group if x.scored}
            if len({text for text in given if not text.startswith("[None")}) > 1:
                warnings.append(f"The systems' {effect}.")
        for key in ("glove", "sentence_encoder"):
            if len(used := {str(s.scores[key]) for s in group if key in s.scores}) > 1:
                names = ", ".join(sorted(used))
                warnings.append(f"Coherence and relevance come from different vectors: {names}.")
    return warnings


def run() -> None:
    cli.run(main)
