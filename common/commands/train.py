"""A whole run, for either task: from a config to an exported model."""

import argparse
import json
import logging
import os

from ml_collections import ConfigDict

from common.ahead_of_time.programs import as_on_accelerator, estimate, programs
from common.ahead_of_time.targets import Target
from common.base.config import flatten, load_config
from common.base.errors import require_finite
from common.base.hosts import is_first_host, join_hosts, write_results
from common.base.runtime import choose_platform, find_devices, memory_advice
from common.base.sharding import Placement
from common.base.storage import disk_advice, full_disk_cause
from common.commands.starting_point import StartingPoint, stages_of
from common.commands.task import Task, architecture_of
from common.inference.samples import Sampler
from common.inference.stages import write_stages
from common.nn.decoding import Decoding
from common.scoring.perplexity import token_perplexity_name
from common.text.rules import text_rules
from common.training.metrics import OnLog
from common.training.provenance import record_provenance
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings, advice_for_step
from common.training.stopwatch import Stopwatch
from common.training.trainer import Trainer
from common.weights.card import make_card

log = logging.getLogger("storygen")

_MORE_ROOM = "Earlier checkpoints are intact: make room, and run the same command to resume."


def run_training(task: Task, args: argparse.Namespace, config: ConfigDict) -> None:
    """Does what the flags of `train` ask for."""
    if args.compile_for:
        target = Target.named(args.compile_for, config.parallel.mode)
        config = as_on_accelerator(config, target.has_bfloat16)
        *_, dataset = prepared = task.prepare(config)
        stages = [x for x in stages_of(prepared, config) if x.share]
        collators = {stage.name: prepared.collator(stage.model) for stage in stages}
        for program in programs(config, collators, dataset.split("train"), target.placement):
            print(json.dumps(estimate(program, target)), flush=True)
    else:
        choose_platform(config.parallel.platform)
        join_hosts(args)
        write_results([train_and_export(task, config, args.workdir)])


def train_and_export(
    task: Task, config: ConfigDict, workdir: str | os.PathLike[str], on_log: OnLog | None = None
) -> str:
    """Prepares the data, runs what is left of the training, and returns the model's folder."""
    watch, run = Stopwatch(), RunFolder(workdir)
    require_finite(flatten(config.to_dict()))  # It may have been changed since it was loaded.
    settings, decoding = TrainSettings(config.seed, **config.train), Decoding(**config.decoding)
    changed = {key: x for key, x in vars(decoding).items() if x != vars(Decoding(1))[key]}
    for message in decoding.idle(changed):
        log.warning("decoding.%s", message)
    run.require_writable()
    placement = Placement(config.parallel.mode, find_devices(config.parallel.platform))
    start = StartingPoint(task, config, settings, run.origin)
    start.read_parent()
    with watch.timing("preparing"), text_rules(run.text_rules):
        model, codec, dataset = prepared = task.prepare(config)
        shown = task.select(codec, list(dataset.val_stories), "val") if settings.samples else []
    stages = start.stages(prepared)
    # Orbax's threads each log a full disk too, some after we have raised it, so the filter stays.
    logging.getLogger("absl").addFilter(_is_not_a_full_disk)
    with (
        disk_advice(run.path, _MORE_ROOM),
        memory_advice(advice_for_step(settings, placement)),
        run.claimed(config, dataset.record, load_config(task.usual_config), start.record),
    ):
        if run.finished:
            log.info("This run has already finished.")
            run.settle_checkpoints(settings.keep_checkpoints, task.writer.task)
            return str(run.model)
        if is_first_host():
            record_provenance(run.provenance_file, type(model), run.started)
        parent = start.record.get("parent")
        write_stages(run.path, task.stage_writers(config, prepared, stages, parent), run.started)
        train, val = dataset.split("train"), dataset.split("val")
        sampler = Sampler(codec, prepared.collator, decoding, shown[: settings.samples], val)
        trainer = Trainer(
            run,
            train,
            val,
            prepared.collator,
            settings,
            placement,
            watch,
            on_log,
            new_parameters=frozenset(start.record.get("new_parameters", ())),
            sample=sampler if settings.samples else None,
        )
        step, params = trainer.fit(stages)
        architecture, record = architecture_of(config, task), dataset.record
        writer = task.writer(architecture, model, params, codec, decoding, record)
        kind = token_perplexity_name(codec.tokenizer.is_word_level, model.has_exact_likelihood)
        validation = run.validation_at(step)
        card = make_card(
            task.introduce(config), config.to_dict(), record, validation, kind, parent=parent
        )
        with watch.timing("saving"):
            run.export(card, writer.save)
        run.settle_checkpoints(settings.keep_checkpoints, task.writer.task)
        log.info(watch.summary())
    return str(run.model)


def _is_not_a_full_disk(record: logging.LogRecord) -> bool:
    return not (record.exc_info and full_disk_cause(record.exc_info[1]))
