"""The training loop."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np

from common.data.examples import Split
from common.data.loader import Loader, batches_of, shuffled_batches
from common.data.packing import Grid
from common.nn.params import Params, parameter_shapes
from common.training.checkpoints import Checkpoints
from common.training.journal import Journal
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from common.training.sharding import Placement
from common.training.step import make_optimizer, make_step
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
        log.info("Training on %d x %s", self.placement.devices, jax.devices()[0].device_kind)
        schedule = self.settings.stage_steps([stage.share for stage in stages], len(self.train))
        previous = None
        for stage, steps in zip(stages, schedule, strict=True):
            if steps:
                self._run_stage(stage, steps, partial(self._initial_params, stage, previous))
                previous = stage
        return self._best_params(stages[-1])

    def _run_stage(self, stage: Stage, steps: range, initial_params: Callable[[], Params]) -> None:
        settings, placement, task = self.settings, self.placement, stage.task
        optimizer = make_optimizer(settings, len(steps))
        shapes = parameter_shapes(task.model)
        abstract = {"params": shapes, "optimizer": jax.eval_shape(optimizer.init, shapes)}
        shardings = placement.of_state(abstract)
        train_step = jax.jit(
            make_step(task, optimizer, settings.accumulation, settings.seed),
            in_shardings=(shardings, placement.rows, placement.replicated),
            out_shardings=(shardings, placement.replicated),
            donate_argnums=0,
        )

        with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
            done = checkpoints.latest_step or steps.start
            if done == steps.stop:
                return
            if done > steps.start:
                log.info("Resuming stage %s after step %d", stage.name, done)
                state = checkpoints.latest(placement.abstract(abstract))
            else:
                state = jax.jit(
                    lambda params: {"params": params, "optimizer": optimizer.init(params)},
                    out_shardings=shardings,
                )(initial_params())
            batches, val_batches = self._loaders(task, steps)

            with Journal(self.run.path, stage.name, steps, done, settings.log_every) as journal:
                for step, loaded in enumerate(batches.iterate(done - steps.start), done + 1):
                    state, metrics = train_step(state, loaded.batch, np.int32(step))
                    journal.record_step(step, metrics, loaded)
                    if step % settings.checkpoint_every == 0 or step == steps.stop:
                        journal.flush()
                        scores = validate(task, state["params"], val_batches, placement.rows)
                        journal.record_validation(step, scores)
                        checkpoints.save(step, state, scores["loss"])

    def _loaders(self, task: Task, steps: range) -> tuple[Loader, Loader]:
        settings, devices = self.settings, self.placement.devices
        size, per_row, parts = settings.batch_size, settings.stories_per_row, settings.accumulation
        order = shuffled_batches(len(self.train), size, settings.seed)[steps.start : steps.stop]
        grid = Grid.holding(size, per_row, devices * parts)
        # Validation has no accumulation, so it takes as many rows as one part does.
        val_grid = Grid(grid.rows // parts, grid.slots)
        val_order = batches_of(np.arange(len(self.val)), val_grid.rows * val_grid.slots)
        return (
            Loader(self.train, task, order, grid, settings.shapes),
            Loader(self.val, task, val_order, val_grid),
        )

    def _initial_params(self, stage: Stage, previous: Stage | None) -> Params:
        return stage.initial_params(self._best_params(previous) if previous else None)

    def _best_params(self, stage: Stage) -> Params:
        abstract = self.placement.abstract(parameter_shapes(stage.task.model))
        with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
            return jax.device_get(checkpoints.best_params(abstract))
