"""Times contenders in turns. Each has a process of its own, with the same environment."""

import contextlib
import itertools
import logging
import multiprocessing
import pkgutil
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from benchmarks.work import Example, Work, shortened

log = logging.getLogger("storygen")

# On a slow machine, a contest that has used this up ends after its second turn.
_SECONDS_OF_TURNS = 150


class Ready(NamedTuple):
    """What a contender's function returns, once it has warmed up."""

    run: Callable[[], object]
    """Returns when the work is done."""
    amount: float
    """Of work in a run: stories, or FLOPs."""
    facts: dict[str, Any]
    tuned: Callable[[], "Ready"] | None = None
    """Runs on a quiet machine, before the turns."""


class Contender(NamedTuple):
    function: str
    """As `module:name`, so that only its own process imports it."""
    options: Mapping[str, Any] = {}


_ready: dict[str, Ready] = {}


def in_fresh_process(function: str, *arguments: Any) -> Any:
    with _fresh_process() as process:
        return process.submit(_call, function, *arguments).result()


def take_turns(
    work: Work, contenders: Mapping[str, Contender], turns: int
) -> dict[str, dict[str, Any]]:
    """Each contender's work per second in every turn, its peak memory and its own facts."""
    with contextlib.ExitStack() as stack:
        processes = {name: stack.enter_context(_fresh_process()) for name in contenders}
        starts = {}
        for name, process in processes.items():
            log.info("Warming up: %s", name)
            starts[name] = process.submit(_get_ready, name, contenders[name], work)
        results = {name: {**start.result(), "rates": []} for name, start in starts.items()}
        for name, process in processes.items():
            results[name] |= process.submit(_tune, name).result()
        deadline = time.perf_counter() + _SECONDS_OF_TURNS
        for turn in range(turns):
            if turn >= 2 and time.perf_counter() > deadline:
                break
            for name, process in processes.items():
                results[name]["rates"].append(process.submit(_rate, name).result())
                log.info("Turn %d: %s, %.4g a second", turn + 1, name, results[name]["rates"][-1])
        for name, process in processes.items():
            results[name]["median"] = statistics.median(results[name]["rates"])
            results[name]["peak_host_gib"] = process.submit(peak_gib).result()
    return results


def seconds(run: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


def at_best_batch_size(
    write_batch: Callable[[Sequence[Example]], object], work: Work, model: str
) -> Ready:
    """A peer that batches inputs of like length, and doubles the size while that helps."""
    streams = ("context", "events") if model == "etrica" else ("word", "knowledge")
    stories = sorted(work.stories(model, work.texts), key=lambda x: sum(len(x[s]) for s in streams))

    def in_batches_of(size: int) -> Ready:
        # Where its batches allow, a peer spreads the stories over two turns, which saves minutes.
        parts = 2 if 2 * size <= work.texts else 1
        turns = itertools.cycle([stories[part::parts] for part in range(parts)])

        def run() -> None:
            turn = next(turns)
            for start in range(0, len(turn), size):
                write_batch(turn[start : start + size])

        return Ready(run, work.texts / parts, {"batch_size": size})

    def tuned() -> Ready:
        size, best = min(32, work.texts), 0.0
        while size <= work.texts:
            # From the middle, so that every size meets inputs of the same length.
            middle = stories[(work.texts - size) // 2 :][:size]
            if (rate := size / seconds(write_batch, shortened(middle))) < best:
                break
            size, best = 2 * size, rate
        return in_batches_of(size // 2)

    write_batch(stories if work.on_gpu else shortened(stories[:4]))
    # On a GPU, a step is bound by latency until well past the largest size.
    return in_batches_of(work.texts)._replace(tuned=None if work.on_gpu else tuned)


def peak_gib() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def _get_ready(name: str, contender: Contender, work: Work) -> dict[str, Any]:
    _ready[name] = _call(contender.function, work, **contender.options)
    return _ready[name].facts


def _tune(name: str) -> dict[str, Any]:
    if tuned := _ready[name].tuned:
        _ready[name] = tuned()
    return _ready[name].facts


def _rate(name: str) -> float:
    return _ready[name].amount / seconds(_ready[name].run)


def _call(function: str, *arguments: Any, **options: Any) -> Any:
    return pkgutil.resolve_name(function)(*arguments, **options)


def _fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
