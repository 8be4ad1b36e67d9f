"""The training loop."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import jax

from common.base.runtime import memory_advice
from common.base.sharding import Placement
from common.data.batches import Batches
from common.data.examples import Split
from common.data.features import Collator
from common.data.loader import ShuffledBatches, prefetch
from common.data.packing import Grid
from common.nn.model import Model, Stage
from common.nn.params import Params, parameter_shapes
from common.training.checkpoints import Checkpoints
from common.training.metrics import MetricLogger, OnLog
from common.training.patience import Patience
from common.training.progress import Progress
from common.training.run_folder import RunFolder
from common.training.saving import Saver
from common.training.settings import TrainSettings, advice_for_state
from common.training.step import TrainState, TrainStep, stored
from common.training.stopping import deferred_signals
from common.training.stopwatch import Stopwatch
from common.training.validation import validate

log = logging.getLogger("storygen")

# Asking the other hosts whether to save makes all of them wait, so it is not done at every step.
_STEPS_BETWEEN_ASKING = 10


@dataclass(frozen=True)
class Trainer:
    """Trains a model in a run folder, with validation and checkpoints, and resumes it there."""

    run: RunFolder
    train: Split
    val: Split
    collator_for: Callable[[Model], Collator]
    settings: TrainSettings
    placement: Placement
    watch: Stopwatch
    on_log: OnLog | None = None
    new_parameters: frozenset[str] = frozenset()
    """The paths of the weights that have `train.new_learning_rate`."""
    sample: Callable[[Model, Params], Sequence[Mapping[str, str]]] | None = None
    """It returns the labelled texts to show at a validation."""

    def fit(self, stages: Sequence[Stage]) -> tuple[int, Params]:
        """Runs what is left of each stage, and returns the last one's best step and parameters."""
        schedule = self.settings.stage_steps([stage.share for stage in stages], len(self.train))
        plan = [(stage, steps) for stage, steps in zip(stages, schedule, strict=True) if steps]
        inherited = None
        # What lies between and after the stages is fetching the best weights, and the last write.
        with (
            self.watch.timing("saving"),
            Saver(self.settings.checkpoint_minutes) as saver,
            Progress(schedule[-1].stop) as progress,
        ):
            with self.watch.timing("starting"), memory_advice(advice_for_state(self.placement)):
                reached = self._stage_reached(plan)
            for stage, steps in plan[reached:]:
                with self.watch.timing("starting"):
                    self._train(stage, steps, inherited, saver, progress)
                shapes = parameter_shapes(stage.model)
                best_step, best = saver.best_params(shapes, self.placement)
                inherited = best
        return best_step, best

    def _train(
        self, stage: Stage, steps: range, inherited: Params | None, saver: Saver, progress: Progress
    ) -> None:
        settings, watch = self.settings, self.watch
        train_step = self._step(stage, steps)
        checkpoints = saver.open_stage(self.run.checkpoints(stage.name))
        with memory_advice(advice_for_state(self.placement)):
            if latest := checkpoints.latest(stored(train_step.abstract_state)):
                done, state = latest[0], train_step.completed(latest[1])
            else:
                done, state = steps.start, train_step.initial_state(stage.initial_params(inherited))
        best = checkpoints.lowest_loss_step(), checkpoints.lowest_loss()
        patience = Patience(settings.patience, settings.checkpoint_every, *best)
        if done >= steps.stop or patience.has_run_out(done):
            return
        if done > steps.start:
            log.info("Resuming stage %s after step %d", stage.name, done)

        batches = training_batches(self.train, train_step, steps)
        val_batches = self._val_batches(train_step)
        loader = prefetch(batches, train_step.place, done - steps.start)
        logger = MetricLogger(
            self.run, stage.name, steps, done, settings.log_every, progress, self.on_log
        )
        steps_between_asking = _STEPS_BETWEEN_ASKING if jax.process_count() > 1 else 1
        with logger, deferred_signals() as stop, watch.timing("stepping"):
            for step, packed in enumerate(watch.waiting_for(loader), done + 1):
                rates = train_step.rates(state["optimizer"]) if logger.is_logged(step) else {}
                state, metrics = train_step(state, packed.batch, step)
                logger.record_step(step, metrics | rates, packed)
                val_loss = None
                if step % settings.checkpoint_every == 0 or step == steps.stop:
                    logger.flush()
                    with watch.timing("validating"):
                        val_loss = self._validate(train_step, state, val_batches, step, logger)
                    patience.record(step, val_loss)
                elif step % steps_between_asking:
                    continue
                is_early = step < steps.stop and patience.has_run_out(step)
                if is_early:
                    logger.say(
                        f"Stage {stage.name} stops early, at step {step}: its validation loss "
                        f"was lowest at step {patience.best_step}"
                    )
                stopping = stop.is_due() or is_early
                is_last = stopping or step == steps.stop
                if is_last or saver.is_due(stored(state), val_loss is not None):
                    logger.write_out()  # Resuming would not log these steps again.
                    with watch.timing("saving"):
                        saver.save(step, stored(state), val_loss, is_last)
                elif val_loss is not None:
                    with watch.timing("saving"):
                        saver.keep_if_best(step, stored(state), val_loss)
                if stopping:
                    with watch.timing("saving"):
                        saver.wait()
                    break

    def _validate(
        self,
        train_step: TrainStep,
        state: TrainState,
        batches: Batches,
        step: int,
        logger: MetricLogger,
    ) -> float:
        """Logs the validation's metrics and any samples, and returns its loss."""
        scores = validate(train_step.model, state["params"], batches, train_step.table)
        logger.record_validation(step, scores)
        if self.sample:
            logger.record_samples(step, self.sample(train_step.model, state["params"]))
        return scores["loss"]

    def _step(self, stage: Stage, steps: range) -> TrainStep:
        collator, epoch = self.collator_for(stage.model), len(self.train) / self.settings.batch_size
        return TrainStep(
            collator,
            self.settings,
            len(steps),
            self.placement,
            math.ceil(epoch),
            self.new_parameters,
        )

    def _stage_reached(self, plan: Sequence[tuple[Stage, range]]) -> int:
        """Returns the index of the last stage with a sound checkpoint, where the run goes on."""
        for index, (stage, steps) in reversed(list(enumerate(plan))[1:]):
            state = self._step(stage, steps).abstract_state
            with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
                if checkpoints.latest(stored(state)):
                    return index
        return 0

    def _val_batches(self, step: TrainStep) -> Batches:
        """Returns batches with the rows of one accumulation part, as validation has no parts."""
        grid = self.settings.grid(self.placement.devices)
        grid = Grid(grid.rows // self.settings.accumulation, grid.slots)
        return Batches.one_pass(self.val, step.collator, grid, looked_up=not step.has_table)


def training_batches(split: Split, step: TrainStep, steps: range) -> Batches:
    """Returns the batches of these steps of a run, as `step` takes them."""
    settings, placement = step.settings, step.placement
    order = ShuffledBatches(len(split), settings.batch_size, settings.seed, steps)
    grid = settings.grid(placement.devices)
    shapes = settings.shape_count(len(steps), placement.platform)
    return Batches(split, step.collator, order, grid, shapes, looked_up=not step.has_table)
