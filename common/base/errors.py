"""The one error that commands report without a traceback."""

import math
from collections.abc import Collection, Mapping
from numbers import Real

_LARGEST_FLOAT32 = 3.4e38


class UserError(ValueError):
    """A mistake in a file, flag or setting. The message names the cause."""


def require(condition: object, message: str) -> None:
    """Raises a `UserError` with the message unless the condition holds."""
    if not condition:
        raise UserError(message)


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    require(value in choices, f"{key} is {value!r}; it must be one of {', '.join(choices)}")


def require_positive(section: str, settings: object, *keys: str) -> None:
    """Checks the named fields of `settings`. A field that is None is unset, and passes."""
    for key in keys:
        value = getattr(settings, key)
        require(
            value is None or 0 < value < math.inf,
            f"{section}{key} is {value}; it must be a number above 0",
        )


def require_fraction(key: str, value: float) -> None:
    require(0 <= value < 1, f"{key} is {value}; it must be from 0 to under 1")


def require_finite(settings: Mapping[str, object]) -> None:
    """Checks those of the settings that are numbers. They are computed with in float32."""
    for key, value in settings.items():
        require(
            not isinstance(value, Real) or abs(float(value)) <= _LARGEST_FLOAT32,
            f"{key} is {value}; it must be a finite number",
        )


def require_seed(seed: int) -> None:
    require(0 <= seed < 2**31, f"seed is {seed}; it must be from 0 to {2**31 - 1}")
