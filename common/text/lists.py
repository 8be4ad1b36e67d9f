"""Checks the lists that the Python API takes, which have an item for each story."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from common.base.errors import require
from common.text.plans import parse_plan


def listed(name: str, values: Any) -> list[Any]:
    """Returns the items of a list, or of anything else that has them in order."""
    require(not isinstance(values, str), f"{name} is one string; it must be a list, such as [text]")
    require(_is_ordered(values), f"{name} must be a list, not {type(values).__name__}")
    return list(values)


def columns(**lists: Any) -> list[list[Any]]:
    """Returns each as a list as long as the first. A later one that is None gives Nones."""
    (first_name, values), *others = lists.items()
    found = [first := listed(first_name, values)]
    for name, values in others:
        found.append([None] * len(first) if values is None else listed(name, values))
        require(
            len(found[-1]) == len(first),
            f"{name} has {len(found[-1])} items but {first_name} has {len(first)}",
        )
    return found


def text_of(value: Any, origin: str) -> str:
    """Returns the string with single spaces between its words."""
    require(isinstance(value, str), f"{origin} must be a string, not {type(value).__name__}")
    return " ".join(value.split())


def text_or_parts(value: Any, origin: str) -> str | tuple[str, ...]:
    """Returns a string, or a list of sentences or events, each as `text_of` does."""
    if not _is_ordered(value):
        return text_of(value, origin)
    return tuple(text_of(part, f"{origin}[{place}]") for place, part in enumerate(value))


def plan_of(value: Any, origin: str) -> tuple[str, ...]:
    """Returns the events of a list, or of a string like "a | b"."""
    plan = parse_plan(value, origin) if isinstance(value, str) else text_or_parts(value, origin)
    require(plan, f"{origin}: has no events")
    require(all(plan), f"{origin}: one of the events is empty")
    return tuple(plan)


def _is_ordered(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | Set)
