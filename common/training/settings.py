"""A config's `train` section, with its seed, and what to change in it when memory runs out."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from common.base.errors import (
    require,
    require_choice,
    require_fraction,
    require_positive,
    require_seed,
)
from common.base.sharding import Placement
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
    init_from: str | None = None
    new_learning_rate: float | None = None
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    freeze: str | None = None
    patience: int | None = None
    samples: int = 0
    keep_checkpoints: bool = True

    def __post_init__(self) -> None:
        positive = """epochs steps batch_size accumulation learning_rate adam_epsilon clip_norm
            stories_per_row shapes log_every checkpoint_every checkpoint_minutes
            new_learning_rate patience"""
        require_positive("train.", self, *positive.split())
        for key in ("momentum", "adam_beta2", "label_smoothing"):
            require_fraction(f"train.{key}", getattr(self, key))
        require_choice("train.optimizer", self.optimizer, ("adam", "sgd"))
        require_choice("train.schedule", self.schedule, _SCHEDULES)
        require_seed(self.seed)
        for key in ("warmup_steps", "weight_decay", "samples"):
            require(getattr(self, key) >= 0, f"train.{key} must not be negative")
        # As from a shell variable that was never set, which must not quietly start from nothing.
        require(self.init_from != "", "train.init_from is empty; name a model, or leave it unset")

    @property
    def frozen_patterns(self) -> list[str]:
        return [x.rstrip("/") for x in (self.freeze or "").replace(",", " ").split()]

    def grid(self, devices: int) -> Grid:
        """Returns a batch's rows and slots, with as many rows for each device and each part."""
        return Grid.holding(self.batch_size, self.stories_per_row, devices * self.accumulation)

    def shape_count(self, steps: int, platform: str) -> int:
        """Returns the most shapes that are worth compiling for a stage of so many steps."""
        return self.shapes if platform == "cpu" else min(self.shapes, 1 + steps // _STEPS_PER_SHAPE)

    def stage_steps(self, shares: Sequence[float], stories: int) -> list[range]:
        """Returns each stage's steps, counted from 0 over the run. The last gets at least one."""
        total = self.steps or math.ceil(self.epochs * stories / self.batch_size)
        ends = [min(round(total * x), total - 1) for x in itertools.accumulate(shares[:-1])]
        return [range(*bounds) for bounds in itertools.pairwise([0, *ends, total])]


def advice_for_state(placement: Placement) -> str:
    """Returns what to change when the weights and the optimiser's state do not fit in memory."""
    return f"the weights do not fit, whatever the batch: {_more_room(placement)}"


def advice_for_step(settings: TrainSettings, placement: Placement) -> str:
    """Returns what to change when a training step does not fit in memory."""

    def at_a_time(accumulation: int) -> int:
        grid = replace(settings, accumulation=accumulation).grid(placement.devices)
        return grid.rows * grid.slots // (placement.devices * accumulation)

    stories = at_a_time(settings.accumulation)
    if stories == 1:
        return (
            "it computes only one story at a time, so no batch setting can help: "
            f"train on shorter stories, or {_more_room(placement)}"
        )
    choices = range(settings.accumulation, math.ceil(settings.batch_size / placement.devices) + 1)
    halving = next(parts for parts in choices if at_a_time(parts) <= stories // 2)
    return (
        f"raise train.accumulation to {halving}, so that it computes {at_a_time(halving)} of a "
        f"batch's stories at a time and not {stories}. The batches stay the same, but dropout "
        "draws other masks"
    )


def _more_room(placement: Placement) -> str:
    if placement.devices > 1 and placement.mode != "fsdp" and placement.platform != "cpu":
        return "set parallel.mode=fsdp, which splits the weights among the devices"
    return "use a smaller pretrained model, or a device with more memory"
