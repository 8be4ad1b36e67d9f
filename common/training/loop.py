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
from common.training.journal import Journal
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from common.training.step import State, TrainStep
from common.training.stopping import deferred_signals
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
        return self._finish([pair for pair in zip(stages, schedule, strict=True) if pair[1]])

    def _finish(self, plan: Sequence[tuple[Stage, range]]) -> Params:
        """The last stage needs those before it only if it has no checkpoint of its own."""
        *earlier, (stage, steps) = plan
        train_step = TrainStep(stage.task, self.settings, len(steps), self.placement)
        with Checkpoints(self.run.checkpoints(stage.name)) as checkpoints:
            done, state = checkpoints.latest(train_step.abstract_state) or (steps.start, {})
            if not state:
                inherited = self._finish(earlier) if earlier else None
                state = train_step.initial_state(stage.initial_params(inherited))
                del inherited
            elif done < steps.stop:
                log.info("Resuming stage %s after step %d", stage.name, done)
            if done < steps.stop:
                with Journal(
                    self.run.path, stage.name, steps, done, self.settings.log_every
                ) as journal:
                    self._train(train_step, state, steps, done, checkpoints, journal)
            del state
            whole = abstract(parameter_shapes(stage.task.model), self.placement.replicated)
            return jax.device_get(checkpoints.best_params(whole))

    def _train(
        self,
        train_step: TrainStep,
        state: State,
        steps: range,
        done: int,
        checkpoints: Checkpoints,
        journal: Journal,
    ) -> None:
        batches, val_batches = self._batches(train_step.task, steps)
        with deferred_signals() as stop:
            for step, loaded in enumerate(prefetch(batches, done - steps.start), done + 1):
                state, metrics = train_step(state, loaded.batch, step)
                journal.record_step(step, metrics, loaded)
                checkpoints.check()
                validating = step % self.settings.checkpoint_every == 0 or step == steps.stop
                stopping, val_loss = stop.is_due(step, validating), None
                if validating or stopping:
                    journal.flush()
                    if validating:
                        scores = validate(train_step.task, state["params"], val_batches)
                        journal.record_validation(step, scores)
                        val_loss = scores["loss"]
                    checkpoints.save(step, state, val_loss)
                if stopping:
                    break
            checkpoints.wait()

    def _batches(self, task: Task, steps: range) -> tuple[Batches, Batches]:
        settings, grid = self.settings, self.settings.grid(self.placement.devices)
        order = shuffled_batches(len(self.train), settings.batch_size, settings.seed, steps)
        # Validation has no accumulation, so it takes as many rows as one part does.
        val_grid = Grid(grid.rows // settings.accumulation, grid.slots)
        return (
            Batches(self.train, task, order, grid, settings.shapes),
            Batches.one_pass(self.val, task, val_grid),
        )
