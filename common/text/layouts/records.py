"""A story from named fields: a table's row, or a JSON object."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from common.base.errors import UserError, require
from common.text.layouts.cells import as_sentences, sentences_in, tidy
from common.text.plans import parse_plan
from common.text.story import Story

_ALIASES = {"story": "text", "event": "events", "response": "ending", "targettext": "continuation"}
_NUMBERED = re.compile(r"sentence\d+")
_TEXTS = "sentences", "text", "context"
_QUIZ, _ANSWER = "randomfifthsentencequiz", "answerrightending"
_OTHERS = "events", "ending", "continuation", _ANSWER


def field_name(name: str) -> str:
    name = re.sub(r"[\s_-]", "", name).lower().removeprefix("input")
    return _ALIASES.get(name, name)


def holds_story(names: Collection[str]) -> bool:
    return any(name in _TEXTS or _NUMBERED.fullmatch(name) for name in names)


def is_read(name: str) -> bool:
    """Whether a field can go into a story. Others, such as an id or a title, are passed over."""
    return holds_story([name]) or name in _OTHERS or name.startswith(_QUIZ)


def story_from(fields: Mapping[str, Any], origin: str) -> Story:
    fields = {name: value for name, value in fields.items() if value is not None}
    if "target" in fields and [name for name in _TEXTS if name in fields] == ["context"]:
        fields["continuation"] = fields["target"]  # Beside a whole story, it would be a label.
    events = _events(fields.get("events"), origin)
    sentences = _sentences(fields, origin, is_opening=events is not None)
    if any(name.startswith(_QUIZ) for name in fields):
        answer = str(fields.get(_ANSWER, "")).strip().removesuffix(".0")
        require(answer in ("1", "2"), f"{origin}: AnswerRightEnding is {answer!r}, not 1 or 2")
        right, wrong = (_sentence(fields, f"{_QUIZ}{n}", origin) for n in (answer, 3 - int(answer)))
        return Story((*sentences, right), origin, ending_marked=True, wrong_ending=wrong)
    if "continuation" in fields:
        sentences += sentences_in(_string(fields, "continuation", origin), origin)
    if "ending" in fields and (ending := _sentence(fields, "ending", origin)) != sentences[-1]:
        sentences += (ending,)
    if events and len(events) == len(sentences) > 1:
        events = events[1:]  # The first is the context's.
    return Story(sentences, origin, events, "ending" in fields)


def _sentences(fields: Mapping[str, Any], origin: str, is_opening: bool) -> tuple[str, ...]:
    if numbers := [int(name[8:20]) for name in fields if _NUMBERED.fullmatch(name)]:
        names = [f"sentence{number}" for number in range(1, len(numbers) + 1)]
        require(fields.keys() >= set(names), f"{origin}: expected sentence1, sentence2, ...")
        return as_sentences([_string(fields, name, origin) for name in names], origin)
    name = next((name for name in _TEXTS if name in fields), None)
    if name is None:
        raise UserError(f'{origin}: expected "sentences", "text" or "context"')
    if isinstance(fields[name], list) or name == "sentences":
        sentences = as_sentences(_strings(fields[name], name, origin), origin)
    elif name == "context" and is_opening and "ending" not in fields:
        sentences = (_sentence(fields, name, origin),)
    else:
        sentences = sentences_in(_string(fields, name, origin), origin)
    if name != "context" and isinstance(context := fields.get("context"), str):
        require(
            " ".join(sentences).startswith(tidy(context, origin)),
            f'{origin}: "{name}" does not start with "context"; put the whole story in one of them',
        )
    return sentences


def _events(value: Any, origin: str) -> tuple[str, ...] | None:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if isinstance(value, str):
        require(
            not re.match(r"""\s*\[\s*["']""", value),
            f"{origin}: the events are a list inside a text; write them as a | b",
        )
        return parse_plan(tidy(value, origin), origin)
    return tuple(tidy(event, origin) for event in _strings(value, "events", origin))


def _sentence(fields: Mapping[str, Any], name: str, origin: str) -> str:
    sentence = tidy(_string(fields, name, origin), origin)
    require(sentence, f'{origin}: "{name}" is empty')
    return sentence


def _string(fields: Mapping[str, Any], name: str, origin: str) -> str:
    require(isinstance(fields.get(name), str), f'{origin}: "{name}" must be a string')
    return fields[name]


def _strings(value: Any, name: str, origin: str) -> list[str]:
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    require(is_texts, f'{origin}: "{name}" must be a list of strings')
    return value
