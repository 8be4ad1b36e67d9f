"""How fast events are extracted by one process and by every core."""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import joblib

from benchmarks.turns import in_fresh_process
from common.text.splits import read_input
from etrica_jax.planning.extraction import extract_events


def stories_per_second(data: Path, limit: int | None = None) -> dict[int, float]:
    """Returns the rate on the first `limit` stories of `data`, by the number of processes.

    Each figure starts from an empty cache, and includes starting the workers and loading spaCy.
    """
    return {
        processes: in_fresh_process("benchmarks.parsing:measure", data, limit, processes)
        for processes in sorted({1, joblib.cpu_count()})
    }


def measure(data: Path, limit: int | None, processes: int) -> float:
    stories = [story.sentences for story in read_input(data)[:limit]]
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, STORYGEN_CACHE=cache, LOKY_MAX_CPU_COUNT=str(processes)),
    ):
        start = time.perf_counter()
        extract_events(stories)
        return len(stories) / (time.perf_counter() - start)
