"""Reads what is to be compared: files of scores, and run folders."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from common.cli import named_paths
from common.errors import require
from common.scoring.score import Scored
from common.scoring.score_files import parse_json, read_scores
from common.stored import JOURNAL, SCORES
from common.text.files import read_text

log = logging.getLogger("storygen")

Journal = list[dict[str, Any]]


@dataclass(frozen=True)
class System:
    name: str
    scores: dict[str, Any]
    scored: Scored | None


def read_systems(arguments: Sequence[str]) -> tuple[list[System], dict[str, Journal]]:
    """Each set of scores, and each run's log."""
    systems, journals = [], {}
    for name, path in named_paths(arguments).items():
        if path.name == JOURNAL:
            path = path.parent
        if not path.is_dir():
            systems.append(System(name, *read_scores(path)))
            continue
        journals[name] = _read_journal(path / JOURNAL)
        found = [
            System(name, *read_scores(file)) for file in sorted((path / SCORES).glob("*.json"))
        ]
        if not found:
            log.warning("%s has no scores yet; `evaluate --model` leaves them there", path)
        systems += _told_apart(sorted(found, key=_has_other_events))
    return systems, journals


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _read_journal(file: Path) -> Journal:
    require(file.exists(), f"{file.parent}: not a run folder, as it has no {file.name}")
    journal = []
    # A live run may be in the middle of its last line.
    for number, text in enumerate(read_text(file).split("\n")[:-1], 1):
        line = parse_json(text, file, number)
        require(
            isinstance(line, dict) and is_number(line.get("step")), f"{file}:{number}: has no step"
        )
        journal.append(line)
    return journal


def _has_other_events(system: System) -> bool:
    """The first system is what the others are tested against, so such a one comes later."""
    return system.scores.get("decoding", {}).get("events", "reference") != "reference"


def _told_apart(systems: Sequence[System]) -> list[System]:
    """Names each evaluation of one run after the settings in which they differ."""
    settings = [
        {
            **system.scores.get("data", {}).get("stories", {}),
            **system.scores.get("decoding", {}),
            **{key: system.scores[key] for key in ("precision",) if key in system.scores},
        }
        for system in systems
    ]
    counts = Counter(f"{key}={value}" for own in settings for key, value in own.items())
    renamed = []
    for system, own in zip(systems, settings, strict=True):
        marks = [x for key, value in own.items() if counts[x := f"{key}={value}"] < len(systems)]
        renamed.append(
            replace(system, name=f"{system.name} ({', '.join(marks)})") if marks else system
        )
    return renamed
