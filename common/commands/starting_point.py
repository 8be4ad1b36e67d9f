"""Where a run's weights come from: a parent, a pretrained checkpoint, or chance."""

import logging
from dataclasses import dataclass
from typing import Any

from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from common.base.errors import require
from common.commands.task import Prepared, Task
from common.nn.model import Stage
from common.nn.params import Params, parameter_paths, summarise_paths
from common.training.optimizer import require_freezable
from common.training.settings import TrainSettings
from common.training.warm_start import Parent, WarmStart

log = logging.getLogger("storygen")


@dataclass(eq=False)
class StartingPoint:
    """A run that has started goes by its `record`, so that its parent may have gone or changed."""

    task: Task
    config: ConfigDict
    settings: TrainSettings
    record: dict[str, Any]
    """The `parent` and the `new_parameters`, for `config.json`, where the settings have any."""
    _parent: Parent | None = None

    def read_parent(self) -> None:
        """Reads the parent of a new run, so that a wrong name is refused before any work."""
        if self.settings.init_from and "parent" not in self.record:
            self._parent = self.task.writer.read_parent(self.settings.init_from)
            self.record["parent"] = self._parent.record()

    def stages(self, prepared: Prepared) -> list[Stage]:
        """Returns the stages to run, checks the settings against them, and completes `record`."""
        model, _, dataset = prepared
        stages, settings = stages_of(prepared, self.config), self.settings
        paths = {stage.name: parameter_paths(stage.model) for stage in stages if stage.share}
        require_freezable(settings.frozen_patterns, paths)
        loaded = self._warm_start(prepared).loaded if self._parent else set()
        if settings.new_learning_rate and "new_parameters" not in self.record:
            every = {path for own in paths.values() for path in own}
            pretrained = flatten_dict(model.pretrained_params(self.config, dataset), sep="/")
            new = self.record["new_parameters"] = sorted(every - loaded - pretrained.keys())
            if new:
                log.info(
                    "train.new_learning_rate is for %s", ", ".join(summarise_paths(new, every))
                )
            else:
                log.warning("train.new_learning_rate has no effect: every weight is pretrained")
        if not settings.init_from:
            return stages

        def initial_params(_: Params | None) -> Params:
            start = self._warm_start(prepared)
            log.info(start.summary())
            self._parent = None  # Or its weights would stay in memory for the whole run.
            return start.applied_to(stages[0].initial_params(None))

        return [stages[0]._replace(initial_params=initial_params)]

    def _warm_start(self, prepared: Prepared) -> WarmStart:
        parent, recorded = self._parent, self.record["parent"]
        if parent is None:  # The run began earlier, but has no sound checkpoint.
            parent = self.task.writer.read_parent(recorded["name"])
            require(
                parent.record() == recorded,
                f"{parent.name} has changed since this run began; choose another --workdir",
            )
        model, codec, dataset = prepared
        return WarmStart(parent, model, codec.tokenizer, codec.row_names(dataset.file))


def stages_of(prepared: Prepared, config: ConfigDict) -> list[Stage]:
    """Returns the model's stages. A parent takes the place of all but the last."""
    stages = prepared.model.stages(config, prepared.dataset)
    return [stages[-1]._replace(share=1.0)] if config.train.get("init_from") else stages
