"""Splits a run's wall time into what it was spent on."""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import jax

T = TypeVar("T")

PARTS = "preparing", "starting", "compiling", "waiting", "stepping", "validating", "saving"


class _Compiling(threading.local):
    """What JAX reports of tracing, lowering and compiling in this thread."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._spans: list[tuple[float, float]] = []

    def add(self, event: str, start_time: float, end_time: float, **_: object) -> None:
        if event.startswith("/jax/core/compile/"):
            # A function that is traced inside another is reported before it.
            while self._spans and self._spans[-1][0] >= start_time:
                self.seconds -= self._spans.pop()[1]
            self._spans.append((start_time, end_time - start_time))
            self.seconds += end_time - start_time


_compiling = _Compiling()
jax.monitoring.register_event_time_span_listener(_compiling.add)


class Stopwatch:
    """Counts each moment for one of `PARTS`: compiling, or else the innermost being timed."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(PARTS, 0.0)
        self._part, self._clock, self._compiled = "starting", time.time(), _compiling.seconds

    @contextlib.contextmanager
    def timing(self, part: str) -> Iterator[None]:
        outer = self._switch(part)
        try:
            yield
        finally:
            self._switch(outer)

    def waiting_for(self, items: Iterable[T]) -> Iterator[T]:
        """Yields the items, and counts the time that each takes to come as waiting."""
        outer = self._switch("waiting")
        for item in items:
            self._switch(outer)
            yield item
            self._switch("waiting")
        self._switch(outer)

    def summary(self) -> str:
        self._switch(self._part)
        parts = ", ".join(f"{part} {seconds:.1f}" for part, seconds in self.seconds.items())
        return f"Took {sum(self.seconds.values()):.1f} s: {parts}"

    def _switch(self, part: str) -> str:
        """Starts timing `part`, and returns the part that ends."""
        now, ended, compiled = time.time(), self._part, _compiling.seconds - self._compiled
        self.seconds["compiling"] += compiled
        self.seconds[ended] += now - self._clock - compiled
        self._part, self._clock, self._compiled = part, now, _compiling.seconds
        return ended
