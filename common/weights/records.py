"""Rebuilds nested dataclasses from the JSON that `dataclasses.asdict` made of them."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def from_dict(kind: type[T], values: Mapping[str, Any]) -> T:
    hints = typing.get_type_hints(kind)

    def rebuild(name: str, value: Any) -> Any:
        for option in (hints.get(name), *typing.get_args(hints.get(name))):
            if isinstance(option, type) and dataclasses.is_dataclass(option) and value is not None:
                return from_dict(option, value)
        return tuple(value) if isinstance(value, list) else value

    return kind(**{name: rebuild(name, value) for name, value in values.items()})
