"""JSON Lines, and JSON that holds one story or a list of them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from common.base.errors import UserError, require
from common.text import limits
from common.text.layouts.records import field_name, holds_story, is_read, story_from
from common.text.story import Story

_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{"\]])')  # Not "[MALE] ran".
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}]')
_SPACE = re.compile(r"\s*")


class _Object(dict[str, Any]):
    """Fields under their usual names. JSON lets a name occur twice, and would keep the last."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        names = [field_name(name) for name, _ in pairs]
        super().__init__(zip(names, (value for _, value in pairs), strict=True))
        read = [name for name in names if is_read(name)]
        self.repeats_a_field = len(set(read)) < len(read)


_DECODER = json.JSONDecoder(object_pairs_hook=_Object, parse_int=float)


def looks_like_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(text: str, name: str) -> list[Story]:
    inner_lines = _lines_of_brackets(text, name)
    values = list(_values(text, name))
    if len(values) != 1:
        return [_story(value, f"{name}:{line}") for line, value in values]
    ((line, items),), depth = values, 2
    if isinstance(items, dict) and not holds_story(items):  # Such as {"stories": [...]}.
        lists = [value for value in items.values() if isinstance(value, list)]
        items, depth = (lists[0], 3) if len(lists) == 1 else (items, 2)
    if not isinstance(items, list):
        return [_story(items, f"{name}:{line}")]
    starts = inner_lines[depth] if len(inner_lines[depth]) == len(items) else [line] * len(items)
    is_clear = len(set(starts)) == len(starts)
    stories = [
        _story(item, f"{name}:{start}" + f" (story {number})" * (not is_clear))
        for number, (start, item) in enumerate(zip(starts, items, strict=True), 1)
    ]
    are_texts = len(items) > 1 and all(isinstance(item, str) for item in items)
    require(
        not (are_texts and all(len(story.sentences) == 1 for story in stories)),
        f'{name}:{line}: could be one story or many; write {{"sentences": [...]}} for each',
    )
    return stories


def _lines_of_brackets(text: str, name: str) -> list[list[int]]:
    """For each depth, the lines on which a list or an object starts. Refuses deep nesting."""
    lines: list[list[int]] = [[] for _ in range(limits.JSON_DEPTH + 1)]
    depth, line, counted = 0, 1, 0
    for match in _STRING_OR_BRACKET.finditer(text):
        if text[start := match.start()] in "[{":
            depth, line, counted = depth + 1, line + text.count("\n", counted, start), start
            require(
                depth <= limits.JSON_DEPTH, f"{name}:{line}: nests over {limits.JSON_DEPTH} deep"
            )
            lines[depth].append(line)
        elif text[start] != '"':
            depth = max(depth - 1, 0)
    return lines


def _values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            begun = f", in the value that starts on line {line}" * (error.lineno != line)
            raise UserError(f"{name}:{error.lineno}: not valid JSON: {error.msg}{begun}") from None
        yield line, value


def _story(value: Any, origin: str) -> Story:
    if isinstance(value, str | list):
        return story_from({"text": value}, origin)
    require(isinstance(value, _Object), f"{origin}: expected an object, a text or a list of texts")
    require(not value.repeats_a_field, f"{origin}: has the same field twice")
    return story_from(value, origin)
