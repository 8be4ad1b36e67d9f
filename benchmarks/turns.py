"""Times contenders in turns. Each has a process of its own, with the same environment."""

import contextlib
import logging
import multiprocessing
import pkgutil
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from benchmarks.work import Work

log = logging.getLogger("storygen")


class Ready(NamedTuple):
    """What a contender's function returns, once it has warmed up."""

    run: Callable[[], object]
    """Returns when the work is done."""
    amount: float
    """Of work in a run: stories, or FLOPs."""
    facts: dict[str, Any]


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
            if not work.on_gpu:  # A GPU host has the cores to compile everything at once.
                starts[name].result()
        results = {name: {**start.result(), "rates": []} for name, start in starts.items()}
        for turn in range(turns):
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


def best_batch_size(write: Callable[[int, int], object], work: Work) -> int:
    """Warms up `write(count, size)`, and doubles the size for as long as that helps."""
    if work.on_gpu:
        write(work.texts, work.texts)  # Its step is bound by latency until well past this size.
        return work.texts
    write(1, 1)
    size, best = min(32, work.texts), 0.0
    while size <= work.texts and (rate := size / seconds(write, size, size)) > best:
        size, best = 2 * size, rate
    return size // 2


def peak_gib() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def _get_ready(name: str, contender: Contender, work: Work) -> dict[str, Any]:
    _ready[name] = _call(contender.function, work, **contender.options)
    return _ready[name].facts


def _rate(name: str) -> float:
    return _ready[name].amount / seconds(_ready[name].run)


def _call(function: str, *arguments: Any, **options: Any) -> Any:
    return pkgutil.resolve_name(function)(*arguments, **options)


def _fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
