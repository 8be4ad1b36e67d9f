"""What a stage reports: `metrics.jsonl`, TensorBoard events and a progress bar, on one host."""

import contextlib
import json
import logging
import math
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
from etils import epath
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar, text
from tqdm.auto import tqdm

from common.base.errors import require
from common.base.hosts import is_first_host
from common.base.paths import is_remote
from common.base.storage import write_whole
from common.data.batches import PackedBatch
from common.training.progress import Progress
from common.training.run_folder import RunFolder
from common.training.step import NOT_FINITE_ADVICE, Metrics

log = logging.getLogger("storygen")

OnLog = Callable[[dict[str, Any]], None]

_SECONDS_BETWEEN_FLUSHES = 10
# A bucket cannot append, and takes one write of an object a second.
_SECONDS_BETWEEN_UPLOADS = 10


class _TensorBoardWriter:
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

    def add_text(self, step: int, name: str, markdown: str) -> None:
        self._write(step, summary=text(name, markdown))
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write_event(Event(wall_time=time.time(), step=step, **content))


class MetricLogger:
    """Logs a stage's steps and validations. A line's `step` is the number of steps done."""

    def __init__(
        self,
        run: RunFolder,
        stage: str,
        steps: range,
        done: int,
        log_every: int,
        progress: Progress,
        on_log: OnLog | None = None,
    ) -> None:
        self._file, self._stage = run.metrics_file, stage
        self._last_step, self._log_every, self._on_log = steps.stop, log_every, on_log
        self._tensorboard, self._progress = None, progress
        if is_first_host():
            self._forget_after(done)
            self._tensorboard = _TensorBoardWriter(run.path / "tensorboard", done + 1)
        progress.start_stage(stage, done)
        self._pending: tuple[int, Metrics, PackedBatch] | None = None
        self._work: Counter[str] = Counter()
        self._unwritten: list[str] = []
        self._written_at = time.monotonic()
        self._seconds, self._clock = 0.0, time.perf_counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._tensorboard:
            self._tensorboard.close()

    def is_logged(self, step: int) -> bool:
        return step % self._log_every == 0 or step == self._last_step

    def record_step(self, step: int, metrics: Metrics, packed: PackedBatch) -> None:
        """Reports the step before this one, so that the device is never kept waiting."""
        self.flush()
        self._pending = step, metrics, packed

    def flush(self) -> None:
        """Waits for the last recorded step, checks that it is finite, and reports it."""
        if self._pending is None:
            return
        (step, on_device, packed), self._pending = self._pending, None
        metrics = {name: float(value) for name, value in jax.device_get(on_device).items()}
        require(
            all(map(math.isfinite, metrics.values())),
            f"the loss or gradient is not finite at step {step}; {NOT_FINITE_ADVICE}",
        )
        now = time.perf_counter()
        self._seconds, self._clock = self._seconds + now - self._clock, now
        stories = int((packed.places >= 0).sum())
        self._work.update(stories=stories, tokens=packed.tokens, positions=packed.positions)
        rates = {
            "stories_per_second": self._work["stories"] / self._seconds,
            "tokens_per_second": self._work["tokens"] / self._seconds,
            "padding": 1 - self._work["tokens"] / self._work["positions"],
        }
        speed = rates["tokens_per_second"]
        self._progress.advance(f"loss {metrics['loss']:.3f}, {speed:,.0f} tokens/s")
        if self.is_logged(step):
            self._write(step, {**metrics, **rates, "devices": jax.device_count()})
            self._work, self._seconds = Counter(), 0.0

    def write_out(self) -> None:
        """Returns once the file has every line so far."""
        self.flush()
        self._append()

    def record_validation(self, step: int, metrics: Mapping[str, float]) -> None:
        require(
            math.isfinite(metrics["loss"]),
            f"the validation loss is not finite at step {step}; {NOT_FINITE_ADVICE}",
        )
        self._write(step, {f"val_{name}": value for name, value in metrics.items()})
        self._progress.show_validation(metrics["loss"])
        self._clock = time.perf_counter()  # Validation is not training time.

    def record_samples(self, step: int, samples: Sequence[Mapping[str, str]]) -> None:
        """Shows each sample's labelled texts in the log and in TensorBoard."""
        self._clock = time.perf_counter()
        if self._tensorboard is None:
            return
        for number, sample in enumerate(samples, 1):
            lines = "".join(f"\n    {label + ':':<11}{x}" for label, x in sample.items())
            self.say(f"Step {step}, sample {number}:{lines}")
            # Indented lines are a block of code, in which no story is taken for Markdown.
            wrapped = (
                textwrap.fill(
                    x, 100, initial_indent=f"    {label + ':':<11}", subsequent_indent=" " * 15
                )
                for label, x in sample.items()
            )
            self._tensorboard.add_text(step, f"samples/{number}", "\n".join(wrapped))

    def say(self, message: str) -> None:
        """Logs a message above the progress bar."""
        with contextlib.suppress(BrokenPipeError), tqdm.external_write_mode(sys.stderr):
            log.info(message)

    def _write(self, step: int, values: Mapping[str, Any]) -> None:
        if self._tensorboard is None:
            return
        self._unwritten.append(json.dumps({"stage": self._stage, "step": step, **values}) + "\n")
        self._tensorboard.add(step, values)
        is_upload_due = time.monotonic() > self._written_at + _SECONDS_BETWEEN_UPLOADS
        if is_upload_due or not is_remote(self._file):
            self._append()

    def _append(self) -> None:
        lines, self._unwritten = self._unwritten, []
        if not lines:
            return
        if is_remote(self._file):
            earlier = self._file.read_text() if self._file.exists() else ""
            self._file.write_text(earlier + "".join(lines))
        else:
            with self._file.open("a") as file:
                file.write("".join(lines))
        self._written_at = time.monotonic()
        if self._on_log:
            for line in lines:
                self._on_log(json.loads(line))

    def _forget_after(self, done: int) -> None:
        """Drops the lines of the steps that are about to run again, and any cut-off line."""
        if self._file.exists():
            lines, kept = self._file.read_bytes().split(b"\n")[:-1], []
            for number, line in enumerate(lines, 1):
                try:
                    if json.loads(line)["step"] <= done:
                        kept.append(line + b"\n")
                except (ValueError, LookupError, TypeError):
                    log.warning("%s:%d: is damaged, and dropped", self._file, number)
            write_whole(self._file, b"".join(kept))
