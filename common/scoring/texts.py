"""Reads the texts that are scored or rated: predictions, references, contexts and plans."""

import re
from collections import Counter
from collections.abc import Iterable, Sized
from pathlib import Path
from typing import Any

from common.base.errors import UserError, require
from common.scoring.output import Output
from common.text.files import lines_of, name_of, read_text, suffix_of
from common.text.layouts import tables
from common.text.layouts.arrow import ARROW_SUFFIXES
from common.text.layouts.json_values import read_json
from common.text.lists import columns, plan_of, text_of
from common.text.plans import parse_plan
from common.text.readers import JSON_SUFFIXES, read_rows, without_fences
from common.text.reading import AS_USUAL, Reading
from common.text.records import stories_of, texts_in
from common.text.roles import by_kind
from common.text.sentences import split_sentences
from common.text.splits import files_in, holds_splits
from common.text.table import Rows, Table, kind_of, most, report_skipped

_PARTS = "output", "continuation", "ending", "text", "sentence"
# The kinds of field that stand for each role. The first group that a table has is the one.
_KINDS: dict[str, list[tuple[str, ...]]] = {
    "prediction": [("prediction",), _PARTS, ("target",)],
    "reference": [("reference", "target"), _PARTS, ("prediction",)],
    "context": [("context",), ("text", "sentence")],
    "events": [("events",)],
}
_NAMED_AS = {
    "prediction": ("prediction", "continuation", "ending", "text"),
    "against": ("against", "prediction", "continuation", "ending", "text"),
    "reference": ("reference", "continuation", "ending", "text"),
    "context": ("context", "text"),
    "events": ("events",),
}
_MAX_WORDS = 10_000  # ROUGE-L takes time and memory that grow with the square.
_LINES = "a text a line"
# Stricter than for stories, since a model may start a text with any bracket.
_JSON = re.compile(r'[\s\[]*(\{\s*"[^"]+"\s*:|\[\s*"[^"]*"\s*,\s*"[^\0]*\]\s*\Z)')
_FAIRSEQ = re.compile(r"^([STHD])-(\d{1,9})\t(?:.*\t)?(.*)$", re.MULTILINE)


def read_outputs(
    predictions: Path,
    references: Path,
    contexts: Path | None = None,
    events: Path | None = None,
    reading: Reading = AS_USUAL,
) -> list[Output]:
    """Returns each story's texts. Each file is read for its own role, so one table can be all."""
    expected = read_texts(references, "reference", reading)
    for number, reference in enumerate(expected, 1):
        require(reference, f"{references}:{number}: the reference is empty")
    found = [
        aligned_texts(path, references, expected, role, reading) if path else [None] * len(expected)
        for role, path in {"prediction": predictions, "context": contexts, "events": events}.items()
    ]
    return list(map(Output, found[0], expected, *found[1:]))


def listed_outputs(predictions: Any, references: Any, contexts: Any, events: Any) -> list[Output]:
    """Returns what `read_outputs` does for files of these lists. The last two may be None."""
    written, expected, told, plans = columns(
        predictions=predictions, references=references, contexts=contexts, events=events
    )
    require(written, "there are no predictions to score")
    expected = listed_texts("references", expected)
    for place, reference in enumerate(expected):
        require(reference, f"references[{place}] is empty")
    if contexts is not None:
        told = listed_texts("contexts", told)
    if events is not None:
        plans = [plan_of(plan, f"events[{place}]") for place, plan in enumerate(plans)]
    return list(map(Output, listed_texts("predictions", written), expected, told, plans))


def listed_texts(name: str, texts: Iterable[Any]) -> list[str]:
    """Returns the texts of the list with this name, as they would be read from a file."""
    return [_spaced(text, f"{name}[{place}]") for place, text in enumerate(texts)]


def aligned_texts(
    path: Path, other: Path | str, expected: Sized, role: str, reading: Reading
) -> list[Any]:
    """Returns as many texts as `other` has, or refuses the file."""
    texts = read_texts(path, role, reading, len(expected))
    message = f"{name_of(path)} has {len(texts)} lines but {other} has {len(expected)}"
    require(len(texts) == len(expected), message)
    return texts


def read_texts(path: Path, role: str, reading: Reading, count: int = 0) -> list[Any]:
    """Returns the texts or plans of one role. Empty ones count, except at the end past `count`."""
    roles = [x for x in _NAMED_AS[role] if reading.named.get(x)]
    own = Reading(",".join(f"{x}={reading.named[x]}" for x in roles), reading.layout)
    table = Table(name_of(path), *_rows(path, role, own), own)
    require(table.rows, f"{table.name}: holds no texts")
    names = _fields(table, role)
    texts = [_text(table, origin, fields, names, role) for origin, fields in table.rows]
    while len(texts) > max(count, 1) and not texts[-1]:
        del texts[-1], table.rows[-1]
    if role == "events":
        for (origin, _), plan in zip(table.rows, texts, strict=True):
            require(plan, f"{origin}: has no events")
        if kind_of(names[0]) == "events" and any(kind_of(x) in _PARTS for x in table.names):
            texts = [story.plan for story in stories_of(table)[0]]  # Less the first sentence's.
        first = f"events in the first: {len(texts[0])}"
    else:
        first = f"sentences in the first: {len(split_sentences(texts[0]))}"
    for_others = [x for x in table.names if kind_of(x) or x in reading.named.values()]
    table.say("texts", {role: names}, first, for_others)
    return texts


def _text(table: Table, origin: str, fields: dict[str, Any], names: list[str], role: str) -> Any:
    require(names[0] in fields, f'{origin}: has no "{names[0]}"')
    value = fields["line"] if table.layout == _LINES else texts_in(fields, names, origin)
    if role == "events":
        if isinstance(value, str) and value.strip():
            return parse_plan(value, origin)
        return tuple(value)
    if isinstance(value, list):
        is_plural = names[0].lower() in ("outputs", "completions", "responses", "endings")
        are_alternatives = is_plural or kind_of(names[0]) in ("prediction", "reference")
        if value[1:] and are_alternatives and not table.reading.named:
            raise table.ask("a story has several texts, which can only be joined", {role: names})
        value = " ".join(value)
    return _spaced(value, origin)


def _spaced(text: Any, origin: str) -> str:
    words = text_of(text, origin).split()
    require(len(words) <= _MAX_WORDS, f"{origin}: has over {_MAX_WORDS:,} words")
    return " ".join(words)


def _rows(path: Path, role: str, reading: Reading) -> tuple[str, Rows]:
    """Returns what `read_rows` does, but a plain file is a text a line, with none skipped."""
    name, suffix = name_of(path), suffix_of(path)
    if path.is_dir() and not holds_splits(path, reading):
        whole = Reading(reading.fields, "file")
        return "a folder", [row for file in files_in(path) for row in read_rows(file, whole)[1]]
    if suffix in ARROW_SUFFIXES:
        return read_rows(path, reading)
    text, is_plan = read_text(path), role == "events"
    if text.startswith("```") and suffix in (".csv", ".tsv", *JSON_SUFFIXES):
        text = without_fences(text, name)
    start = _JSON.match(text)
    if suffix in JSON_SUFFIXES or (start and (not is_plan or "{" in start[0])):
        return "JSON", read_json(text, name, reading, are_stories=False)
    if re.search(r"^[HD]-\d+\t", text, re.MULTILINE):
        return "fairseq's output", _from_fairseq(text, name)
    lines = lines_of(text, name)
    top = lines[: 20 if suffix in (".csv", ".tsv") else 0 if is_plan else 1]
    if header := tables.find_header(top, suffix, reading):
        return "a table", tables.under_header(name, lines, *header, gaps=True)
    has_tabs = not is_plan and most("\t" in line.strip() for line in lines)
    has_cells = reading.named and (has_tabs or (reading.separator and reading.separator in text))
    if suffix == ".csv" or has_cells or (reading.unit not in ("", "line") and "" in lines[:-1]):
        return read_rows(path, reading)
    if has_tabs:
        tables.require_sentences([(name, x.split("\t")) for x in lines if x], reading, role)
    return _LINES, [(f"{name}:{number}", {"line": x}) for number, x in enumerate(lines, 1)]


def _from_fairseq(text: str, name: str) -> Rows:
    """Returns the records by their numbers. D is H as ordinary text, and the first is the best."""
    found: dict[int, dict[str, str]] = {}
    for letter, number, line in _FAIRSEQ.findall(text):
        found.setdefault(int(number), {}).setdefault(letter, line)
    ranked = Counter(re.findall(r"^H-\d+", text, re.MULTILINE))
    report_skipped(
        [f"{name} ({x})" for x in ranked if ranked[x] > 1], "all but the best hypothesis"
    )
    for number in range(len(found)):
        require(found.get(number, {}).keys() & {"H", "D"}, f"{name}: has no line H-{number}")
    names = {"S": "source", "T": "target", "H": "hypothesis", "D": "hypothesis"}
    return [
        (f"{name} (H-{n})", {names[x]: y[x] for x in names if x in y})
        for n, y in sorted(found.items())
    ]


def _fields(table: Table, role: str) -> list[str]:
    for own, given in table.reading.named.items():
        try:
            return table.find(given)
        except UserError:
            # A role that only stands in for this one may be meant for another file.
            if own == role and table.layout != _LINES:
                raise
    if len(table.names) == 1:
        return table.names
    # A system's text may be short or empty, but a short target is a label, and a number no text.
    short = [x for x in table.names if kind_of(x) not in ("", "target", "reference")]
    words = [x for x in short if not most(re.match(r"-?\d", str(y)) for y in table.samples[x])]
    texts = [name for name in table.names if name in table.running or name in words]
    kinds, groups = by_kind(texts, table), _KINDS["prediction" if role == "against" else role]
    group = next((x for x in groups if any(kinds[kind] for kind in x)), ())
    found = [[x] for kind in group if kind != "sentence" for x in kinds[kind]]
    if "sentence" in group and kinds["sentence"]:
        found.append(kinds["sentence"])
    # People's text is easily taken for a system's, so only a field named for its role is safe.
    if group != groups[0] and (role in ("prediction", "against") or found != [kinds["text"]]):
        found += [[x] for x in kinds[""] + kinds["choices"]]
    if found[1:] or not group:
        options = found or [[x] for x in table.running or table.names]
        raise table.ask(f"cannot tell which field to read as {role}", *({role: x} for x in options))
    return found[0]
