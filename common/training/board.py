"""TensorBoard events, written in this thread: a full disk hangs `SummaryWriter`'s own."""

import time
from collections.abc import Mapping
from typing import Any

from etils import epath
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

_SECONDS_BETWEEN_FLUSHES = 10


class Board:
    def __init__(self, folder: epath.Path, first_step: int) -> None:
        folder.mkdir(exist_ok=True)
        self._writer, self._flushed = EventsWriter(f"{folder}/events", f".{first_step}"), 0.0
        # This tells TensorBoard to forget what an earlier try wrote from this step on.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._write(step, summary=scalar(name, value))
        if time.time() > self._flushed + _SECONDS_BETWEEN_FLUSHES:
            self._writer.flush()
            self._flushed = time.time()

    def close(self) -> None:
        self._writer.close()

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
