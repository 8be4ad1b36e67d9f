"""Draws a story's graph as SVG, in the colours of the paper's figure 3."""

import itertools
import textwrap
from statistics import fmean
from xml.etree.ElementTree import Element, SubElement, tostring

from shgn_jax.graphs.concepts import Links
from shgn_jax.graphs.story_graph import StoryGraph

_FILL = {"global": "#cfe2f8", "sentence": "#d5efd0", "word": "#fbd9e6", "knowledge": "#fde3c0"}
_LINE = {"global": "#3b78c3", "sentence": "#3f8f3a", "word": "#cc5587", "knowledge": "#d9861c"}

# In pixels. Words are on the left, sentences in the middle and concepts on the right.
_MARGIN, _TOP, _GAP, _SENTENCE_WIDTH = 20, 110, 170, 260
_ROW, _TEXT_LINE, _CHARACTER = 26, 17, 8


def draw(graph: StoryGraph) -> str:
    wrapped = [textwrap.wrap(sentence, 32) for sentence in graph.sentences]
    slot = max(map(len, wrapped)) * _TEXT_LINE + 50
    span = max(len(wrapped) * slot, _ROW * max(len(graph.words), len(graph.concepts)))
    left = _MARGIN + _column_width(graph.words) + _GAP
    right, middle = left + _SENTENCE_WIDTH, left + _SENTENCE_WIDTH / 2
    width, height = right + _GAP + _column_width(graph.concepts) + _MARGIN, _TOP + span + _MARGIN
    levels = _spread(len(wrapped), span)

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "height": str(height)}
    svg.attrib |= {"font-family": "sans-serif", "font-size": "13", "text-anchor": "middle"}
    _add(svg, "rect", width=width, height=height, fill="white")
    edges, nodes = _add(svg, "g", fill="none"), _add(svg, "g")

    for kind, links, side, inner, heading in (
        ("word", graph.words, -1, left, "Words (clues in bold)"),
        ("knowledge", graph.concepts, 1, right, "Concepts"),
    ):
        column, outer = _column_width(links), inner + side * _GAP
        _add(nodes, "text", x=outer + side * column / 2, y=_TOP - 12).text = heading
        # Each node stands level with the sentences that it joins, so that few edges cross.
        ordered = sorted(links.items(), key=lambda item: fmean(item[1]))
        for (text, sentences), y in zip(ordered, _spread(len(links), span), strict=True):
            bold = kind == "word" and text in graph.clue_words
            _node(nodes, kind, [text], outer + side * column / 2, y, column, bold)
            for level in (levels[sentence] for sentence in sentences):
                bend = (outer + inner) / 2
                _edge(edges, kind, f"M{outer},{y} C{bend},{y} {bend},{level} {inner},{level}")

    halves = [_box_height(lines) / 2 for lines in wrapped]
    for number, (lines, y) in enumerate(zip(wrapped, levels, strict=True)):
        _node(nodes, "sentence", lines, middle, y, _SENTENCE_WIDTH)
        if graph.has_global:
            x = left + 12 + 80 * (1 - number / len(levels))
            _edge(edges, "global", f"M{middle},50 Q{x},50 {x},{_TOP} V{y}")
    for a, b in itertools.pairwise(range(len(levels))):
        arrow = f"M{middle},{levels[a] + halves[a]} V{levels[b] - halves[b]} m-5,-9 l5,9 l5,-9"
        _edge(edges, "sentence", arrow)
    if graph.has_global:
        _node(nodes, "global", ["global"], middle, 50, 90)
    return tostring(svg, encoding="unicode")


def _column_width(links: Links) -> int:
    return _CHARACTER * max([14, *map(len, links)]) + 16


def _spread(count: int, span: float) -> list[float]:
    return [_TOP + span * (index + 0.5) / count for index in range(count)]


def _box_height(lines: list[str]) -> int:
    return len(lines) * _TEXT_LINE + 4


def _add(parent: Element, tag: str, **attributes: float | str) -> Element:
    return SubElement(parent, tag, {k.replace("_", "-"): str(v) for k, v in attributes.items()})


def _edge(parent: Element, kind: str, path: str) -> None:
    thickness, opacity = (2, 1) if kind == "sentence" else (1.2, 0.6)
    _add(parent, "path", d=path, stroke=_LINE[kind], stroke_width=thickness, opacity=opacity)


def _node(
    parent: Element, kind: str, lines: list[str], x: float, y: float, width: int, bold: bool = False
) -> None:
    height = _box_height(lines)
    box = {"x": x - width / 2, "y": y - height / 2, "width": width, "height": height}
    _add(parent, "rect", **box, rx=10, fill=_FILL[kind], stroke=_LINE[kind])
    for number, line in enumerate(lines):
        baseline = box["y"] + (number + 1) * _TEXT_LINE - 2
        text = _add(parent, "text", x=x, y=baseline, font_weight="bold" if bold else "normal")
        # XML cannot hold control characters, even escaped.
        text.text = "".join(c if c.isprintable() else "\ufffd" for c in line)
