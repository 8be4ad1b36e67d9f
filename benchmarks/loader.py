"""How fast the training loader gives batches, from stored features of real lengths."""

import itertools
import statistics
import time
from dataclasses import replace
from pathlib import Path

import jax

from benchmarks.models import default_config, make_collator
from benchmarks.work import Work
from common.base.sharding import Placement
from common.data.dataset import read_examples, write_examples
from common.data.loader import prefetch
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from common.training.trainer import training_batches

BATCH_SIZES = 64, 512, 4096
_DISTINCT_STORIES = 2000
_STORIES_PER_TURN = 32_768
_PAPERS_STORIES = {"etrica": 88_344, "shgn": 90_000}


def measure(work: Work, model: str, turns: int) -> dict[str, dict[str, float]]:
    """Returns, by batch size, stories a second and the seconds that choosing shapes takes.

    The batches are those of the paper's whole run, and each is on the device when it counts.
    """
    collator, folder = make_collator(work, model), Path(work.folder, f"{model}-examples")
    stories = itertools.cycle(work.stories(model, _DISTINCT_STORIES))
    write_examples(folder, {"train": list(itertools.islice(stories, _PAPERS_STORIES[model]))})
    split = read_examples(folder, "train")
    rates, choosing = {}, {}
    for size in BATCH_SIZES:
        settings = replace(TrainSettings(0, **default_config(model).train), batch_size=size)
        (steps,) = settings.stage_steps([1.0], len(split))
        step, start = TrainStep(collator, settings, len(steps), Placement()), time.perf_counter()
        batches = training_batches(split, step, steps)
        choosing[str(size)] = time.perf_counter() - start
        loader, count, each = prefetch(batches, step.place), _STORIES_PER_TURN // size, []
        next(loader)  # It has had no time to get ahead.
        for _ in range(min(turns, len(steps) // count - 1)):
            start = time.perf_counter()
            for loaded in itertools.islice(loader, count):
                jax.block_until_ready(loaded.batch)
            each.append(count * size / (time.perf_counter() - start))
        rates[str(size)] = statistics.median(each)
    return {"loader": rates, "choosing_shapes_seconds": choosing}
