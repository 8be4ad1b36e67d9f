"""Makes a whole model of any of a run's checkpoints, with what the run keeps from its start.

The codec's files go straight into `model/`, where the finished model needs them too. `stages.json`
has what `model.json` will, with the model of each stage.
"""

import contextlib
import json
import logging
import numbers
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from etils import epath

from common.base.errors import require
from common.base.hosts import is_first_host, largest_on_any_host, wait_for_hosts
from common.base.storage import MODEL, RUN_SETTINGS, write_json
from common.nn.params import Params
from common.weights.export import Export, is_exported, write_tokenizer

if TYPE_CHECKING:
    from common.inference.writer import Writer

log = logging.getLogger("storygen")

_STAGES = "stages.json"


class Checkpoint(NamedTuple):
    run: epath.Path
    stage: str
    step: int
    params: Params


def checkpoint_of(path: str | os.PathLike[str], step: int | None = None) -> Checkpoint | None:
    """Returns a run's checkpoint of that step, or else an unfinished run's best so far.

    It is None if there is an exported model to take instead, or nothing at all.
    """
    run = epath.Path(path).expanduser()
    if run.name == MODEL and not (run / RUN_SETTINGS).exists():
        run = run.parent
    is_run = (run / RUN_SETTINGS).exists()
    if step is not None:
        is_number = isinstance(step, numbers.Integral) and not isinstance(step, bool)
        require(is_number and step > 0, f"step is {step!r}; it must be a whole number above 0")
        require(is_run, f"{path}: is not a run folder, so it has no steps to choose from")
    elif not is_run or largest_on_any_host(is_exported(run) or is_exported(run / MODEL)):
        return None
    # Here, so that an exported model does not wait for Orbax.
    from common.training.checkpoint_reader import read_checkpoint

    if not (found := read_checkpoint(run, step)):
        return None
    kept, params = found
    which = "the checkpoint" if step else "the best checkpoint so far"
    log.info("Using %s of %s: step %d, in the stage %s", which, run, kept.step, kept.stage)
    return Checkpoint(run, kept.stage, kept.step, params)


def write_stages(run: epath.Path, writers: Mapping[str, "Writer[Any]"], started: bool) -> None:
    """Stores all but the weights of each stage's writer. `started` says that the run resumes."""
    if is_first_host():
        folder, file, last = run / MODEL, run / _STAGES, list(writers.values())[-1]
        made = _made_earlier(file)
        if not started:  # The earlier attempt may have had another model, with other files.
            for entry in _entries(folder) & made:
                _remove(folder / entry)
        others = _entries(folder) - made
        settings, files = last.save_codec(folder)
        record = write_tokenizer(folder, last.task, last.codec.tokenizer, files) | settings
        record["stages"] = {
            name: {"architecture": x.architecture, "model": asdict(x.model.config)}
            for name, x in writers.items()
        }
        made = _entries(folder) - others
        write_json(file, {**record, "card": last.read_card(), "files": sorted(made)})
    wait_for_hosts()


def open_stage(run: epath.Path, kind: str, stage: str) -> tuple[Export, dict[str, Any]] | None:
    """Returns a stage's model, with no weights, and the run's own record.

    It is None for a run of an earlier release, or one whose `model` has been removed.
    """
    file, folder = run / _STAGES, run / MODEL
    if not (file.exists() and _entries(folder)):
        return None
    # A finished model's settings are the newer ones.
    is_finished = is_exported(folder)
    stages = Export.read(folder, file, kind, is_checked=not is_finished)
    export = Export.open(folder, kind) if is_finished else stages
    if stage not in stages.settings.get("stages", {}):
        return None
    settings = export.settings | stages.settings["stages"][stage]
    return replace(export, settings=settings), stages.settings


def _made_earlier(file: epath.Path) -> set[str]:
    with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        return set(json.loads(file.read_text())["files"])
    return set()


def _entries(folder: epath.Path) -> set[str]:
    return {entry.name for entry in folder.iterdir()} if folder.exists() else set()


def _remove(entry: epath.Path) -> None:
    if entry.is_dir():
        entry.rmtree()
    else:
        entry.unlink()
