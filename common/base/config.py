"""Loads `configs/NAME.py:variant,variant` and applies overrides to it."""

import difflib
import itertools
import os
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from common.base.errors import UserError, require, require_finite

PRECISIONS = "auto", "float32", "bfloat16"

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside this package; a checkout has them beside it.
_SHIPPED = (_PACKAGE, _PACKAGE.parent)


def load_config(
    spec: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> ConfigDict:
    """Returns the settings of `FILE[:VARIANT,...]`, with `overrides` such as {"train.epochs": 2}.

    Variants apply in the order that the file has them, then their combinations, then overrides.
    """
    path, variants = _split(os.fspath(spec))
    module = runpy.run_path(str(_find(path)))
    require("get_config" in module, f"{path} is not a config: it has no get_config()")
    config = module["get_config"]().lock()
    optional = {key for key, value in flatten(config.to_dict()).items() if value is None}
    known = module.get("VARIANTS", {})
    for variant in variants:
        require(variant in known, f"{path} has no variant {variant!r}; it has {', '.join(known)}")
    together = [x for pair, x in module.get("COMBINATIONS", {}).items() if {*pair} <= {*variants}]
    settled = {key for values in together for key in values}
    for first, second in itertools.combinations(variants, 2):
        for key in (known[first].keys() & known[second].keys()) - settled:
            agree = known[first][key] == known[second][key] or not key.startswith("model.")
            require(agree, f"the variants {first} and {second} disagree on {key}; choose one")
    for values in [x for variant, x in known.items() if variant in variants] + together:
        _update(config, values, optional)
    if "train.epochs" in (overrides or {}):  # Or a variant's steps would win over them.
        _update(config, {"train.steps": None}, optional)
    _update(config, overrides or {}, optional)
    require_finite(flatten(config.to_dict()))
    return config


def variants_of(path: str) -> dict[str, dict[str, Any]]:
    """Returns the variants of a config that ships with the package, wherever this is run."""
    file = next(folder / path for folder in _SHIPPED if (folder / path).is_file())
    return runpy.run_path(str(file))["VARIANTS"]


def default_workdir(spec: str) -> str:
    path, variants = _split(spec)
    return "runs/" + "-".join([Path(path).stem, *variants])


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns nested settings as one dictionary with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _split(spec: str) -> tuple[str, list[str]]:
    stem, suffix, variants = spec.partition(".py:")
    return stem + suffix.rstrip(":"), [name for name in variants.split(",") if name]


def _find(path: str) -> Path:
    for candidate in (Path(path), *(folder / path for folder in _SHIPPED)):
        if candidate.suffix == ".py" and candidate.is_file():
            return candidate
    raise UserError(f"{path}: no such config file")


def _update(config: ConfigDict, values: Mapping[str, Any], optional: set[str]) -> None:
    """Sets the values, parsing text as the key's type. "None" unsets an `optional` key."""
    keys = flatten(config.to_dict())
    for key, value in values.items():
        if key not in keys:
            close = difflib.get_close_matches(key, keys, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise UserError(f"unknown config key {key}{hint}")
        section, _, field = key.rpartition(".")
        parent = config[section] if section else config
        kind = parent.get_type(field)
        try:
            if isinstance(value, str | os.PathLike):
                value = _parse(os.fspath(value), kind, key in optional)
            parent[field] = value
        except (KeyError, TypeError, ValueError):
            raise UserError(f"config key {key} takes {kind.__name__}, not {value!r}") from None


def _parse(text: str, kind: type, optional: bool) -> Any:
    if optional and text == "None":
        return None
    if kind is bool:
        return {"true": True, "false": False}[text.lower()]
    return kind(text)
