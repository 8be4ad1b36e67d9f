"""Which of a run's settings decide what it learns, and so which runs differ only in seed."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from common.base.cache import fingerprint
from common.base.config import flatten
from common.base.storage import MODEL, RUN_SETTINGS

if TYPE_CHECKING:
    from etils import epath

# These change neither the model nor what it learns. Files are compared by hash, not by name.
_MAY_CHANGE = tuple(
    """format_version written_by prepared.path prepared.parser parallel. decoding.
    data.path data.fields data.layout data.conceptnet data.glove data.sentence_encoder
    model.pretrained model.bert model.bart
    train.log_every train.checkpoint_every train.checkpoint_minutes
    train.accumulation train.shapes train.samples train.keep_checkpoints""".split()
)


def lasting_settings(record: dict[str, Any]) -> dict[str, Any]:
    """Returns, by dotted key, the settings of a run's `config.json` that decide what it learns."""
    return {key: x for key, x in flatten(record).items() if not key.startswith(_MAY_CHANGE)}


def read_training(file: "Path | epath.Path") -> dict[str, Any] | None:
    """Returns a run's seed and a hash of its other settings, or None if `file` is no run's."""
    try:
        record = json.loads(file.read_text())
    except (OSError, ValueError):
        return None
    if not (isinstance(record, dict) and record.keys() >= {"seed", "prepared"}):
        return None
    settings = lasting_settings(record)
    return {"seed": settings.pop("seed"), "settings": fingerprint(settings)[:12]}


def training_facts(model: str | os.PathLike[str]) -> dict[str, Any]:
    """Returns what scores record of a model's training: nothing, if it is in no run folder."""
    from etils import epath  # Here, so that --help does not wait for fsspec.

    folder = epath.Path(model).expanduser()
    training = read_training(folder / RUN_SETTINGS)
    if not training and folder.name == MODEL:
        training = read_training(folder.parent / RUN_SETTINGS)
    return {"training": training} if training else {}
