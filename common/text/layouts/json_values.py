"""JSON Lines, and JSON that holds one record, a list of them, or a table as pandas writes it."""

import itertools
import json
import logging
import re
import shlex
from collections.abc import Iterator
from typing import Any

from common.base.errors import UserError, require
from common.text.layouts.tables import without_header
from common.text.reading import Reading
from common.text.sentences import split_sentences
from common.text.table import Rows, distinct, kind_of, listed, most

log = logging.getLogger("storygen")

_MAX_DEPTH = 32
_MAX_COLUMNS = 100  # More numbered keys than these are stories.
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|([\[\]{}])')
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(
    object_pairs_hook=distinct, parse_int=float, parse_constant=lambda _: None
)


def read_json(text: str, name: str, reading: Reading, are_stories: bool) -> Rows:
    """Returns the records. With `are_stories`, a list of single sentences may be one story."""
    steps = (1 if x in "[{" else -1 for x in _STRING_OR_BRACKET.findall(text) if x)
    is_shallow = all(depth <= _MAX_DEPTH for depth in itertools.accumulate(steps))
    require(is_shallow, f"{name}: nests over {_MAX_DEPTH} deep")
    items = list(_values(text, name))
    if len(items) == 1 and isinstance(items[0][1], list | dict):
        ((origin, values),) = items
        if isinstance(values, dict):
            values = _grid(values, origin, reading) or _records_in(values, origin, are_stories)
        if are_stories and values[1:] and all(map(_is_sentence, values)) and not reading.unit:
            raise reading.ask(f"{origin}: could be one story or many", "layout", "file", "line")
        values = [values] if reading.unit == "file" and all(map(_is_sentence, values)) else values
        items = [
            (f"{origin} (item {n})" if len(values) > 1 else origin, x)
            for n, x in enumerate(values, 1)
        ]
    if all(isinstance(x, list) for _, x in items) and any(x[1:] for _, x in items):
        return without_header(items, reading)
    items = [(origin, x[0] if isinstance(x, list) and len(x) == 1 else x) for origin, x in items]
    return [(origin, flattened(x) if isinstance(x, dict) else {"text": x}) for origin, x in items]


def flattened(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns the fields, with those of inner objects under names such as `meta.title`."""
    flat: dict[str, Any] = {}
    for name, x in fields.items():
        if isinstance(x, list) and x and all(map(_is_message, x)):
            x = distinct((str(message["role"]), message["content"]) for message in x)
        flat |= flattened(x, f"{prefix}{name}.") if isinstance(x, dict) else {prefix + name: x}
    return flat


def _grid(whole: dict[str, Any], origin: str, reading: Reading) -> list[Any]:
    """Returns the records, if only numbers label both the rows and the columns of a table."""
    values = list(whole.values())
    if all(isinstance(x, dict) and all(map(str.isdecimal, x)) for x in values):
        is_grid = all(
            name.isdecimal() and x.keys() == values[0].keys() for name, x in whole.items()
        )
        values = [[x[key] for key in values[0]] for x in values] if is_grid else []
    lengths = {len(x) if isinstance(x, list) else 0 for x in values}
    is_numbered = all(re.fullmatch(r"\D*\d+", name) and not kind_of(name) for name in whole)
    if not is_numbered or len(lengths) != 1 or max(lengths) < 2:
        return []
    if reading.unit or len(whole) > _MAX_COLUMNS:
        return list(whole.values()) if reading.named else values
    doubt = f"{origin}: the keys {listed([*whole])} may number the stories, or the columns"
    as_stories = f"{reading.prefix}layout line"
    as_columns = f"{reading.prefix}fields {shlex.quote('text=' + '+'.join(whole))}"
    require(reading.named, f"{doubt}; pass {as_stories} or {as_columns}")
    log.warning("%s; they are read as columns, unless you pass %s", doubt, as_stories)
    return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]


def _records_in(whole: dict[str, Any], origin: str, are_stories: bool) -> list[Any]:
    lists = {name: x for name, x in whole.items() if isinstance(x, list)}
    columns = [str(x).removesuffix(".0") for x in lists.get("columns", ())]
    rows = lists.get("data", ())
    if rows and all(isinstance(row, list) and len(row) == len(columns) for row in rows):
        return [distinct(zip(columns, row, strict=True)) for row in rows]
    if all(isinstance(x, dict) for x in whole.values()):
        index = dict.fromkeys(key for inner in whole.values() for key in inner)
        if any(map(kind_of, whole)) or all(map(str.isdecimal, index)):
            strays = [key for key in index if not key.isdecimal()]
            if strays and 2 * len(strays) < len(index):
                raise UserError(f"{origin}: the rows are numbered, so remove the key {strays[0]!r}")
            return [{name: x.get(key) for name, x in whole.items()} for key in index]
        return list(whole.values())
    if all(re.search(r"\d", name) and not kind_of(name) for name in whole):  # Stories by id.
        return list(whole.values())
    usual = [x for x in whole if kind_of(x)]
    nested = [x for x in lists.values() if most(isinstance(item, dict) for item in x)]
    require(usual or not nested[1:], f"{origin}: has several lists; put each in its own file")
    if len(lists) == 1 and (not usual or (nested and usual == [*lists])):
        return next(iter(lists.values()))
    # Lists are a table's columns, unless they hold one story's sentences and what is said of each.
    first, *others = [x for x in usual if kind_of(x) != "events"] or usual or [""]
    is_story = not others and not any(re.search("(?i)id$", name) for name in lists)
    if is_story and first in lists and (are_stories or first in ("sentences", "events")):
        is_story = most(map(_is_sentence, lists[first])) or len(lists) < len(whole)
        lists = {} if is_story else lists
    if any(x not in lists for x in usual) or len(set(map(len, lists.values()))) != 1:
        return [whole]
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() >= {"role", "content"}


def _is_sentence(value: Any) -> bool:
    return isinstance(value, str) and not split_sentences(value[:2000])[1:]


def _values(text: str, name: str) -> Iterator[tuple[str, Any]]:
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(f"{name}:{error.lineno}: not valid JSON: {error.msg}") from None
        yield f"{name}:{line}", value
