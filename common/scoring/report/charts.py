"""Training curves, and scores by sentence (EtriCA's figures 5 and 6), as SVG."""

import io
import warnings
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from common.scoring.report.systems import Journal, System, is_number
from common.scoring.report.tables import HEADINGS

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


def training_charts(journals: Mapping[str, Journal]) -> list[str]:
    charts = []
    for key, title in _TRAINING.items():
        curves = {
            name: [(line["step"], line[key]) for line in journal if is_number(line.get(key))]
            for name, journal in journals.items()
        }
        charts += _chart(title, "Step", curves)
    return charts


def sentence_charts(systems: Sequence[System]) -> list[str]:
    charts = []
    for key, title in HEADINGS.items():
        is_pair = key.startswith("coherence")  # Its first value is at the second sentence.
        values = {s.name: s.scores.get(f"{key}_by_sentence", []) for s in systems}
        curves = {name: list(enumerate(own, 1 + is_pair)) for name, own in values.items()}
        charts += _chart(title, "Written sentence", curves)
    return charts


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
                style = f"C{number % 10}{'o' * (len(points) < 30)}{'-' * (1 + number // 10 % 2)}"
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
