"""Lets a run save before it obeys SIGTERM or Ctrl-C."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from common.base.hosts import largest_on_any_host

log = logging.getLogger("storygen")

_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
# A wrapper such as `timeout` may send one signal twice.
_SECONDS_OF_ONE_SIGNAL = 2


class StopRequest:
    def __init__(self) -> None:
        self.signal, self.time = 0, 0.0

    def is_due(self) -> bool:
        """Returns whether any host got a signal, so that all save the same step."""
        anywhere = largest_on_any_host(self.signal)
        self.signal = self.signal or anywhere
        return bool(anywhere)


@contextlib.contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """Yields a request to poll. The first signal acts when the block ends, a second at once."""
    request = StopRequest()
    earlier: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def defer(number: int, _: object) -> None:
        if not request.signal:
            request.signal, request.time = number, time.monotonic()
            log.warning("\nSaving, then stopping. Signal again to stop at once.")
        elif time.monotonic() > request.time + _SECONDS_OF_ONE_SIGNAL:
            restore()
            signal.raise_signal(number)

    if threading.current_thread() is threading.main_thread():
        heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        earlier |= {number: signal.signal(number, defer) for number in heeded}
    try:
        yield request
    finally:
        restore()
    if request.signal:
        log.info("Saved. Run the same command to resume.")
        if request.signal == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + request.signal)
