"""Writes and reads the scores of an evaluation.

Scores are one JSON object with no text of the corpus. Beside it, `NAME.stories.jsonl` has a line
that identifies those scores, and then each story's texts and tallies.
"""

import json
import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from common.base.errors import UserError, require
from common.base.storage import require_format
from common.scoring.output import Output
from common.scoring.scored import Scored
from common.text.files import read_lines, read_text

log = logging.getLogger("storygen")

FORMAT_VERSION = 1
_IDENTITY = "format_version", "signature", "predictions_sha256"
# Earlier releases' scores lack these.
_LATER_DECODING = "top_k", "strict_top_p", "min_new_tokens", "prefix"


def score_files(path: Path, scores: dict[str, Any], scored: Scored | None) -> dict[Path, str]:
    """Returns the text of the file of scores at `path`, and of the file of stories beside it."""
    texts = {path: json.dumps(scores, indent=1) + "\n"}
    if scored and (file := stories_file(path)):
        lines = [{key: scores[key] for key in _IDENTITY}]
        for index, output in enumerate(scored.outputs):
            tallies = {name: rows[index].tolist() for name, rows in scored.tallies.items()}
            lines.append({**asdict(output), "tallies": tallies})
        texts[file] = "".join(json.dumps(line) + "\n" for line in lines)
    return texts


def stories_file(scores: Path) -> Path | None:
    """Returns where the stories of these scores go: nowhere, if that is beside /dev/stdout."""
    is_special = os.path.islink(scores) or (os.path.exists(scores) and not scores.is_file())
    return None if is_special else _stories_file(scores)


def read_scores(path: Path) -> tuple[dict[str, Any], Scored | None]:
    """Returns the scores, and their stories if those are still beside them."""
    scores = parse_json(read_text(path), path)
    require(
        isinstance(scores, dict) and isinstance(scores.get("signature"), str) and "count" in scores,
        f"{path}: not the scores that `evaluate --output` writes",
    )
    require_format(path, scores.get("format_version", 1), FORMAT_VERSION)
    file = _stories_file(path)
    if not file.exists():
        log.warning("%s is missing, so %s has no stories to show or to test", file, path)
        return scores, None
    lines = [parse_json(line, file, number) for number, line in enumerate(read_lines(file), 1)]
    require(
        lines[:1] == [{key: scores.get(key) for key in _IDENTITY}]
        and len(lines) == scores["count"] + 1,
        f"{file}: is cut off, or belongs to other scores than {path}; evaluate again",
    )
    try:
        rows = [line.pop("tallies") for line in lines[1:]]
        tallies = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
        return scores, Scored([Output(**line) for line in lines[1:]], tallies)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{file}: damaged: {error!r}") from None


def decoding_of(scores: dict[str, Any]) -> dict[str, Any]:
    """Returns the decoding settings, which are equal for one search whichever release ran it."""
    settings = scores.get("decoding", {})
    found = {key: x for key, x in settings.items() if x or key not in _LATER_DECODING}
    if found.get("planner") == "graph":  # Earlier releases had no other, and did not name it.
        del found["planner"]
    return found


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise UserError(f"{path}:{line}: not valid JSON: {getattr(error, 'msg', error)}") from None


def _stories_file(scores: Path) -> Path:
    return scores.with_name(scores.name.removesuffix(".json") + ".stories.jsonl")
