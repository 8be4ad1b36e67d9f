"""The training loop."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import jax

from common.data.batches import Batches
from common.data.examples import Split
from common.data.loader import prefetch, shuffled_batches
from common.data.packing import Grid
from common.nn.params import Params, parameter_shapes
from common.sharding import Placement, abstract
from common.training.checkpoints import Checkpoints
from common.training.journal import Journal, OnLog
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from common.training.stopping import deferred_signals
from common.training.task import Stage, Task
from common.training.validation import validate

log = logging.getLogger("storygen")

Plan = Sequence[tuple[Stage, range]]
"""Each stage, with its steps."""


@dataclass(frozen=True)
class Trainer:
    run: RunFolder
    train: Split
    val: Split
    settings: TrainSettings
    placement: Placement
    on_log: OnLog | None = None

    def fit(self, stages: Sequence[Stage]) -> tuple[int, Params]:
        """Runs what is left of each stage, and returns the last one's best step and parameters."""
        schedule = self.settings.stage_steps([stage.share for stage in stages], len(self.train))
        return self._best_of([pair for pair in zip(stages, schedule, strict=True) if pair[1]])

    def _best_of(self, plan: Plan) -> tuple[int, Params]:
        stage, _ = plan[-1]
        with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
            self._train_last_stage(plan, checkpoints)
            whole = abstract(parameter_shapes(stage.task.model), self.placement.replicated)
            return jax.device_get(checkpoints.best_params(whole))

    def _train_last_stage(self, plan: Plan, checkpoints: Checkpoints) -> None:
        (*earlier, (stage, steps)), settings = plan, self.settings
        train_step = TrainStep(stage.task, settings, len(steps), self.placement)

        # The stages before this one are needed only if it has no checkpoint of its own.
        done, state = checkpoints.latest(train_step.abstract_state) or (
            steps.start,
            train_step.initial_state(self._first_params(stage, earlier)),
        )
        if done >= steps.stop:
            return
        if done > steps.start:
            log.info("Resuming stage %s after step %d", stage.name, done)

        batches, val_batches = self._batches(stage.task, steps)
        journal = Journal(self.run, stage.name, steps, done, settings.log_every, self.on_log)
        with journal, deferred_signals() as stop:
            for step, loaded in enumerate(prefetch(batches, done - steps.start), done + 1):
                state, metrics = train_step(state, loaded.batch, step)
                journal.record_step(step, metrics, loaded)
                checkpoints.check()
                validating = step % settings.checkpoint_every == 0 or step == steps.stop
                stopping = stop.is_due(step, validating)
                if validating:
                    journal.flush()
                    scores = validate(stage.task, state["params"], val_batches)
                    journal.record_validation(step, scores)
                    checkpoints.save(step, state, scores["loss"])
                elif stopping:
                    journal.flush()
                    checkpoints.save(step, state, val_loss=None)
                if stopping:
                    break
            checkpoints.wait()

    def _first_params(self, stage: Stage, earlier: Plan) -> Params:
        return stage.initial_params(self._best_of(earlier)[1] if earlier else None)

    def _batches(self, task: Task, steps: range) -> tuple[Batches, Batches]:
        settings, grid = self.settings, self.settings.grid(self.placement.devices)
        order = shuffled_batches(len(self.train), settings.batch_size, settings.seed, steps)
        # Validation has no accumulation, so it takes as many rows as one part does.
        val_grid = Grid(grid.rows // settings.accumulation, grid.slots)
        return (
            Batches(self.train, task, order, grid, settings.shapes),
            Batches.one_pass(self.val, task, val_grid),
        )
