"""A config's `train` section, with its seed."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from common.base.errors import require, require_choice, require_positive, require_seed
from common.data.packing import Grid

# On an accelerator, a further shape saves less than its compiling costs before this many steps.
_STEPS_PER_SHAPE = 50_000
_SCHEDULES = "linear", "constant", "inverse_sqrt", "plateau"


@dataclass(frozen=True)
class TrainSettings:
    seed: int
    epochs: float
    steps: int | None
    batch_size: int
    accumulation: int
    learning_rate: float
    warmup_steps: int
    adam_epsilon: float
    clip_norm: float
    precision: str
    stories_per_row: int
    shapes: int
    log_every: int
    checkpoint_every: int
    checkpoint_minutes: float = 5.0
    optimizer: str = "adam"
    momentum: float = 0.9
    adam_beta2: float = 0.999
    schedule: str = "linear"

    def __post_init__(self) -> None:
        positive = """epochs steps batch_size accumulation learning_rate adam_epsilon clip_norm
            stories_per_row shapes log_every checkpoint_every checkpoint_minutes"""
        require_positive("train.", self, *positive.split())
        for key in ("momentum", "adam_beta2"):
            value = getattr(self, key)
            require(0 <= value < 1, f"train.{key} is {value}; it must be from 0 to under 1")
        require_choice("train.optimizer", self.optimizer, ("adam", "sgd"))
        require_choice("train.schedule", self.schedule, _SCHEDULES)
        require_seed(self.seed)
        require(self.warmup_steps >= 0, "train.warmup_steps must not be negative")

    def grid(self, devices: int) -> Grid:
        """Each device gets the same number of rows, in each part of the batch."""
        return Grid.holding(self.batch_size, self.stories_per_row, devices * self.accumulation)

    def shape_count(self, steps: int, platform: str) -> int:
        """Returns the most shapes that are worth compiling for a stage of so many steps."""
        return self.shapes if platform == "cpu" else min(self.shapes, 1 + steps // _STEPS_PER_SHAPE)

    def stage_steps(self, shares: Sequence[float], stories: int) -> list[range]:
        """Each stage's steps, counted from 0 over the whole run. The last gets at least one."""
        total = self.steps or math.ceil(self.epochs * stories / self.batch_size)
        ends = [min(round(total * x), total - 1) for x in itertools.accumulate(shares[:-1])]
        return [range(*bounds) for bounds in itertools.pairwise([0, *ends, total])]
