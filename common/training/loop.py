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
        plan = [(stage, steps) for stage, steps in zip(stages, schedule, strict=True) if steps]
        inherited = None
        for stage, steps in plan[self._stage_reached(plan) :]:
            with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
                self._train(stage, steps, inherited, checkpoints)
                whole = abstract(parameter_shapes(stage.task.model), self.placement.replicated)
                best_step, best = jax.device_get(checkpoints.best_params(whole))
            inherited = best
        return best_step, best

    def _train(
        self, stage: Stage, steps: range, inherited: Params | None, checkpoints: Checkpoints
    ) -> None:
        settings = self.settings
        train_step = TrainStep(stage.task, settings, len(steps), self.placement)
        done, state = checkpoints.latest(train_step.abstract_state) or (
            steps.start,
            train_step.initial_state(stage.initial_params(inherited)),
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

    def _stage_reached(self, plan: Plan) -> int:
        """A stage with a sound checkpoint needs nothing of those before it."""
        for index, (stage, steps) in reversed(list(enumerate(plan))[1:]):
            state = TrainStep(stage.task, self.settings, len(steps), self.placement).abstract_state
            with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
                if checkpoints.latest(state):
                    return index
        return 0

    def _batches(self, task: Task, steps: range) -> tuple[Batches, Batches]:
        settings, grid = self.settings, self.settings.grid(self.placement.devices)
        order = shuffled_batches(len(self.train), settings.batch_size, settings.seed, steps)
        # Validation has no accumulation, so it takes as many rows as one part does.
        val_grid = Grid(grid.rows // settings.accumulation, grid.slots)
        return (
            Batches(self.train, task, order, grid, settings.shapes),
            Batches.one_pass(self.val, task, val_grid),
        )
