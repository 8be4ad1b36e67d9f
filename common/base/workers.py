"""Runs plain Python work on every core that this process may use."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import TypeVar

from common.base.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

_START_SECONDS = 4.0  # About what a worker takes to import spaCy or NLTK.
_TASK_SECONDS = 0.25
_IDLE_SECONDS = 30  # Then a worker ends, which leaves its memory to training.


def in_workers(function: Callable[[T], R], items: Sequence[T], seconds_each: float) -> Iterator[R]:
    """Yields `function` of each item, in order. The function's module must not import JAX.

    `seconds_each` is a rough cost. It sizes the tasks, and keeps short work in this process.
    """
    if len(items) * seconds_each < _START_SECONDS:
        yield from map(function, items)
        return
    import joblib  # Here, so that one prompt does not wait for it.

    # loky replaces a worker that grows by 300 MB, as one may by loading spaCy. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    # Nor is it news that tasks are dropped when a reader such as `head` has had enough.
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator")
    size = max(round(_TASK_SECONDS / seconds_each), 1)
    tasks = (items[start : start + size] for start in range(0, len(items), size))
    # loky neither forks, which JAX forbids, nor runs the user's script again, as spawning does.
    with joblib.parallel_config(
        "loky",
        inner_max_num_threads=1,
        idle_worker_timeout=_IDLE_SECONDS,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    ):
        parallel = joblib.Parallel(-1, return_as="generator", batch_size=1, max_nbytes=None)
    try:
        for results in parallel(joblib.delayed(_each)(function, task) for task in tasks):
            yield from results
    except UserError as error:
        raise error from None  # Without the worker's traceback.
    except BrokenExecutor as error:
        raise UserError(
            "a worker process died; if memory ran out, set LOKY_MAX_CPU_COUNT to use fewer"
        ) from error


def _each(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(map(function, items))


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends them all.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # spaCy looks for a GPU through PyTorch and CuPy.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """Ends this worker when its parent is gone, since a killed parent cannot do so."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
