"""A whole run, for either model: from a config to an exported model."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from etils import epath
from ml_collections import ConfigDict

from common.base.config import flatten
from common.base.disk import disk_advice, full_disk_cause
from common.base.errors import require_finite
from common.base.runtime import find_devices, memory_advice
from common.base.sharding import Placement
from common.data.prepared import Prepared
from common.nn.decoding import Decoding
from common.nn.params import Params
from common.training.journal import OnLog
from common.training.loop import Trainer
from common.training.memory import advice_for_step
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from common.training.stopwatch import Stopwatch
from common.training.task import Stage
from common.weights.card import make_card

log = logging.getLogger("storygen")

_MORE_ROOM = "Earlier checkpoints are intact: make room, and run the same command to resume."


class Assembly(NamedTuple):
    stages: Sequence[Stage]
    prepared: Prepared
    export: Callable[[Params, Decoding, epath.Path], None]
    introduction: str
    """To the model's card."""


Assemble = Callable[[ConfigDict], Assembly]


def train_and_export(
    config: ConfigDict,
    workdir: str | os.PathLike[str],
    assemble: Assemble,
    on_log: OnLog | None = None,
) -> str:
    watch, run = Stopwatch(), RunFolder(workdir)
    require_finite(flatten(config.to_dict()))  # It may have been changed since it was loaded.
    settings, decoding = TrainSettings(config.seed, **config.train), Decoding(**config.decoding)
    changed = {key: x for key, x in vars(decoding).items() if x != vars(Decoding(1))[key]}
    for message in decoding.idle(changed):
        log.warning("decoding.%s", message)
    run.require_writable()
    placement = Placement(config.parallel.mode, find_devices(config.parallel.platform))
    with watch.timing("preparing"):
        stages, prepared, export, introduction = assemble(config)
    # Orbax's threads each log a full disk too, some after we have raised it, so the filter stays.
    logging.getLogger("absl").addFilter(_is_not_a_full_disk)
    with (
        disk_advice(run.path, _MORE_ROOM),
        memory_advice(advice_for_step(settings, placement)),
        run.claimed(config, prepared.record),
    ):
        if run.finished:
            log.info("This run has already finished.")
        else:
            splits = prepared.split("train"), prepared.split("val")
            step, params = Trainer(run, *splits, settings, placement, watch, on_log).fit(stages)
            card = make_card(
                introduction, config.to_dict(), prepared.record, run.validation_at(step)
            )
            with watch.timing("saving"):
                run.export(card, lambda folder: export(params, decoding, folder))
            log.info(watch.summary())
    return str(run.model)


def _is_not_a_full_disk(record: logging.LogRecord) -> bool:
    return not (record.exc_info and full_disk_cause(record.exc_info[1]))
