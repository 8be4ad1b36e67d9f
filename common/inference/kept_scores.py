"""Keeps a model's scores in its run folder, for the report and for the model's card."""

import logging
import os
from pathlib import Path
from typing import Any

from common.base.cache import fingerprint
from common.base.stored import JOURNAL, MODEL, SCORES, write_whole
from common.scoring.score_files import parse_json, score_files
from common.scoring.scored import Scored
from common.text.files import read_text
from common.weights.card import CARD, with_scores

log = logging.getLogger("storygen")


def keep_in_run(model: str | os.PathLike[str], scores: dict[str, Any], scored: Scored) -> None:
    """`model` is a run folder, or the model in one. Any other is left alone."""
    from common.base.paths import is_remote  # Here, so that --help does not wait for fsspec.

    if is_remote(model):
        log.warning("Scores are not kept in a bucket's run folder; --output keeps them")
        return
    folder = Path(model).expanduser()
    run = folder.parent if folder.name == MODEL and not (folder / JOURNAL).exists() else folder
    if not (run / JOURNAL).exists():
        return
    (split,) = scores["data"]["stories"]
    digest = fingerprint([scores["signature"], scores["decoding"]])[:8]
    if scores["precision"] != "float32":
        digest += f"-{scores['precision']}"
    try:
        (run / SCORES).mkdir(exist_ok=True)
        texts = score_files(run / SCORES / f"{split}-{digest}.json", scores, scored)
        for file, text in texts.items():
            write_whole(file, text)
        _update_card(run)
    except (OSError, ValueError, LookupError, TypeError) as error:  # Never at the scores' cost.
        log.warning("The run folder or its model card may lack these scores: %s", error)


def _update_card(run: Path) -> None:
    if (card := run / MODEL / CARD).exists():
        found = (parse_json(read_text(x), x) for x in sorted((run / SCORES).glob("*.json")))
        of_models = [scores for scores in found if "decoding" in scores]
        write_whole(card, with_scores(card.read_bytes().decode(), of_models))
