"""Says what would help a run whose devices ran out of memory."""

import math
from dataclasses import replace

from common.base.sharding import Placement
from common.training.settings import TrainSettings


def advice_for_state(placement: Placement) -> str:
    """For weights and an optimiser's state that do not fit, before any batch is computed."""
    return f"the weights do not fit, whatever the batch: {_more_room(placement)}"


def advice_for_step(settings: TrainSettings, placement: Placement) -> str:
    """For a step that does not fit."""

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
