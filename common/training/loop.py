"""The training loop."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import jax

from common.data.batches import Batches
from common.data.examples import Split
from common.data.loader import prefetch, shuffled_batches
from common.data.packing import Grid
from common.nn.params import Params, parameter_shapes
from common.sharding import Placement, abstract
from common.training.checkpoints import Checkpoints
from common.training.journal import Journal
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from common.training.task import Stage, Task
from common.training.validation import validate

log = logging.getLogger("storygen")


@dataclass(frozen=True)
class Trainer:
    run: RunFolder
    train: Split
    val: Split
    settings: TrainSettings
    placement: Placement

    def fit(self, stages: Sequence[Stage]) -> Params:
        """Runs what is left of each stage, and returns the best parameters of the last."""
        schedule = self.settings.stage_steps([stage.share for stage in stages], len(self.train))
        previous = None
        for stage, steps in zip(stages, schedule, strict=True):
            if steps:
                self._run_stage(stage, steps, partial(self._initial_params, stage, previous))
                previous = stage
        return self._best_params(stages[-1])

    def _run_stage(self, stage: Stage, steps: range, initial_params: Callable[[], Params]) -> None:
        settings, task = self.settings, stage.task
        train_step = TrainStep(task, settings, len(steps), self.placement)

        with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
            done = checkpoints.latest_step or steps.start
            if done == steps.stop:
                return
            if done > steps.start:
                log.info("Resuming stage %s after step %d", stage.name, done)
                state = checkpoints.latest(train_step.abstract_state)
            else:
                state = train_step.initial_state(initial_params())
            batches, val_batches = self._batches(task, steps)

            with Journal(self.run.path, stage.name, steps, done, settings.log_every) as journal:
                for step, loaded in enumerate(prefetch(batches, done - steps.start), done + 1):
                    state, metrics = train_step(state, loaded.batch, step)
                    journal.record_step(step, metrics, loaded)
                    if step % settings.checkpoint_every == 0 or step == steps.stop:
                        journal.flush()
                        scores = validate(task, state["params"], val_batches)
                        journal.record_validation(step, scores)
                        checkpoints.save(step, state, scores["loss"])

    def _batches(self, task: Task, steps: range) -> tuple[Batches, Batches]:
        settings, grid = self.settings, self.settings.grid(self.placement.devices)
        order = shuffled_batches(len(self.train), settings.batch_size, settings.seed, steps)
        # Validation has no accumulation, so it takes as many rows as one part does.
        val_grid = Grid(grid.rows // settings.accumulation, grid.slots)
        return (
            Batches(self.train, task, order, grid, settings.shapes),
            Batches.one_pass(self.val, task, val_grid),
        )

    def _initial_params(self, stage: Stage, previous: Stage | None) -> Params:
        return stage.initial_params(self._best_params(previous) if previous else None)

    def _best_params(self, stage: Stage) -> Params:
        whole = abstract(parameter_shapes(stage.task.model), self.placement.replicated)
        with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
            return jax.device_get(checkpoints.best_params(whole))
