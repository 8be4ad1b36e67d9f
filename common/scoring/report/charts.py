"""Training curves, and scores by sentence (EtriCA's figures 5 and 6), as SVG."""

import io
import warnings
from collections.abc import Mapping, Sequence
from statistics import fmean

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from common.scoring.perplexity import BOUND, token_perplexity_key
from common.scoring.report.columns import PLAIN
from common.scoring.report.comparability import obstacle
from common.scoring.report.runs import MetricLogger, Run, is_number
from common.scoring.report.systems import System

Curves = Mapping[str, Sequence[tuple[float, float]]]

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "storygen",
    "text.parse_math": False,  # A "$" in a name stays text.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_TRAINING = {
    "loss": "Training loss",
    "val_loss": "Validation loss",
    "val_ppl": "Validation perplexity",
}


def training_charts(journals: Mapping[str, MetricLogger], runs: Sequence[Run]) -> list[str]:
    """Returns the training curves, in charts of their own for each kind of token."""
    kinds = {run.name: _unit(run) for run in runs if run.tokens}
    charts = []
    for unit in dict.fromkeys(kinds.get(name, "") for name in journals):
        own = {name: x for name, x in journals.items() if kinds.get(name, "") == unit}
        for key, title in _TRAINING.items():
            curves = {
                name: [(line["step"], line[key]) for line in journal if is_number(line.get(key))]
                for name, journal in own.items()
            }
            charts += _chart(title + unit, "Step", curves)
    return charts


def sentence_charts(systems: Sequence[System]) -> list[str]:
    """Returns a chart for each score that has values at several sentences, averaged over seeds."""
    runs, charts = [run for system in systems for run in system.runs], []
    if runs[0].signature.paper == "shgn":  # An ending is one sentence, even if a model rambles on.
        return []
    for key, column in PLAIN.items():
        start = 2 if key.startswith("coherence") else 1  # It takes a pair of sentences.
        curves = {}
        for system in systems:
            if not any(obstacle(run, key, runs) for run in system.runs):
                values = [run.scores.get(f"{key}_by_sentence", []) for run in system.runs]
                curves[system.name] = list(enumerate(map(fmean, zip(*values, strict=False)), start))
        if any(len(points) > 1 for points in curves.values()):
            charts += _chart(column.heading, "Written sentence", curves)
    return charts


def _unit(run: Run) -> str:
    bound = " (bound)" if token_perplexity_key(run.scores).endswith(BOUND) else ""
    return f"{bound}, {run.tokens['vocabulary']:,} {run.tokens['kind']}"


def _chart(title: str, across: str, curves: Curves) -> list[str]:
    """No chart, if no curve has a point."""
    if not any(curves.values()):
        return []
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # Of glyphs missing from a font that the browser won't use.
        figure = Figure((4.2, 2.6))
        axes, lines, file = figure.subplots(), {}, io.StringIO()
        for number, (name, points) in enumerate(curves.items()):
            if points:
                marker = "o" if len(points) < 30 else ""
                style = f"C{number % 10}{marker}{'--' if number // 10 % 2 else '-'}"
                (lines[name],) = axes.plot(*zip(*points, strict=True), style, markersize=3.5)
        axes.set(title=title, xlabel=across)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.grid(alpha=0.25)
        axes.legend(
            lines.values(), lines.keys(), loc="upper left", bbox_to_anchor=(0, -0.2), frameon=False
        )
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", bbox_inches="tight", metadata=metadata)
    return ["<svg" + file.getvalue().partition("<svg")[2]]
