"""Reads a study's key, and the files that its raters exported."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common.base.errors import require, require_choice
from common.base.storage import require_format
from common.scoring.ratings.study import FORMAT_VERSION, SCHEMES
from common.scoring.score_files import parse_json
from common.text.files import read_lines, read_text
from common.text.layouts.tables import read_rows

Answers = dict[tuple[int, str], dict[str, str]]
"""For each item's index and criterion, each rater's answer."""

_COLUMNS = ["study", "rater", "item", "criterion", "answer"]


def read_key(path: Path) -> dict[str, Any]:
    key = parse_json(read_text(path), path)
    require(
        isinstance(key, dict) and key.keys() >= {"format_version", "study", "systems", "items"},
        f"{path}: not the key that `storygen-ratings make` wrote",
    )
    require_format(path, key["format_version"], FORMAT_VERSION)
    require_choice(f"{path}: the scheme", key.get("scheme"), list(SCHEMES))
    return key


def read_answers(paths: Sequence[Path], key: dict[str, Any]) -> tuple[Answers, list[Path]]:
    """Returns the answers in all the files, and the files that hold none."""
    scheme, answers = SCHEMES[key["scheme"]], defaultdict[tuple[int, str], dict[str, str]](dict)
    items = {str(index + 1): index for index in range(len(key["items"]))}
    empty = []
    for path in paths:
        lines = read_lines(path)
        rows = read_rows(str(path), lines, max(",;\t", key="".join(lines[:1]).count))
        require(
            not rows or [cell.lower() for cell in rows[0][1]] == _COLUMNS,
            f"{path}:1: expected the header {','.join(_COLUMNS)}",
        )
        if not rows[1:]:
            empty.append(path)
        for origin, row in rows[1:]:
            require(len(row) == len(_COLUMNS), f"{origin}: {len(row)} cells, not {len(_COLUMNS)}")
            study, rater, item, criterion, answer = row
            require(study == key["study"], f"{origin}: is for study {study}, not {key['study']}")
            require(item in items, f"{origin}: the study has no item {item!r}")
            require_choice(f"{origin}: the criterion", criterion, scheme.criteria)
            require_choice(f"{origin}: the answer", answer, scheme.answers)
            given = answers[items[item], criterion]
            require(
                rater not in given,
                f"{origin}: {rater!r} has answered this already; give each rater's last file only",
            )
            given[rater] = answer
    require(answers, f"no answers in {', '.join(map(str, empty))}")
    return dict(answers), empty
