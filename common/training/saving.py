"""Decides when the state is saved, and saves it while the steps go on."""

import contextlib
import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import jax
from etils import epath

from common.base.hosts import largest_on_any_host
from common.base.sharding import Placement, abstract, gather
from common.nn.params import Params
from common.training.checkpoints import Checkpoints, Snapshot
from common.training.step import TrainState

# Validated states are written no faster than this: for EtriCA's 2.2 GB, once in 55 seconds.
_BYTES_PER_SECOND = 40_000_000


class Saver:
    """Saves after a validation, unless the last save is recent, and at least every `minutes`.

    A best state that is passed over stays on the devices and is written before any later one. So
    the clock decides how much a kill loses, but never which state is the best.
    """

    def __init__(self, minutes: float) -> None:
        self._most_seconds = 60 * minutes
        self._stages, self._thread = contextlib.ExitStack(), ThreadPoolExecutor(1)
        self._writing: Future[None] = self._thread.submit(lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._stages, self._thread:
            self._writing.result()

    def open_stage(self, folder: epath.Path) -> Checkpoints:
        """Returns the checkpoints that later calls add to. Earlier ones may still be written."""
        self._checkpoints = self._stages.enter_context(Checkpoints(folder))
        self._lowest_loss: float | None = None
        self._unwritten_best: Snapshot | None = None
        self._last_if_best: tuple[int, Params] | None = None
        self._saved_at = time.monotonic()
        return self._checkpoints

    def is_due(self, state: TrainState, is_validated: bool) -> bool:
        """Returns whether to save now, alike on every host, and raises a background error."""
        if self._writing.done():
            self._writing.result()
            self._checkpoints.check()
        pause = self._most_seconds
        if is_validated:
            size = sum(x.nbytes for x in jax.tree.leaves(state))
            pause = min(pause, size // _BYTES_PER_SECOND if _has_room(state) else 0)
        is_due = not pause or (time.monotonic() - self._saved_at >= pause and self._writing.done())
        return bool(largest_on_any_host(is_due))

    def keep_if_best(self, step: int, state: TrainState, val_loss: float) -> None:
        """Keeps a copy of the state on the devices for the next save, if it is the best so far."""
        if self._is_best(val_loss):
            self._unwritten_best = Snapshot.of(step, _copy(state), val_loss)

    def save(self, step: int, state: TrainState, val_loss: float | None, is_last: bool) -> None:
        """Saves the state. `is_last` says that no step follows, so that it needs no copy."""
        is_best = self._is_best(val_loss)
        self._writing.result()
        # Several hosts must call Orbax between the same two steps.
        in_background = jax.process_count() == 1 and _has_room(state)
        own = Snapshot.of(step, _copy(state) if in_background and not is_last else state, val_loss)
        snapshots = [own] if self._unwritten_best is None else [self._unwritten_best, own]
        self._unwritten_best, self._saved_at = None, time.monotonic()
        if is_last and is_best:
            self._last_if_best = step, state["params"]
        if in_background:
            self._writing = self._thread.submit(_write, self._checkpoints, snapshots)
            return
        for snapshot in snapshots:
            self._checkpoints.save(snapshot)
        if is_last:
            self._checkpoints.wait()

    def wait(self) -> None:
        self._writing.result()

    def best_params(self, shapes: Params, placement: Placement) -> tuple[int, Params]:
        """Returns the stage's best step, and its parameters in the host's memory."""
        if self._last_if_best:
            (step, params), self._last_if_best = self._last_if_best, None
            return step, gather(params)
        self.wait()
        return jax.device_get(self._checkpoints.best_params(abstract(shapes, placement.replicated)))

    def _is_best(self, val_loss: float | None) -> bool:
        if self._lowest_loss is None:  # Only now, as resuming may set a damaged checkpoint aside.
            self._lowest_loss = self._checkpoints.lowest_loss()
        if val_loss is None or val_loss > self._lowest_loss:
            return False
        self._lowest_loss, self._unwritten_best = val_loss, None
        return True


def _write(checkpoints: Checkpoints, snapshots: list[Snapshot]) -> None:
    while snapshots:  # Each leaves the devices as soon as the host has it.
        checkpoints.save(snapshots.pop(0))
    checkpoints.wait()


def _copy(state: TrainState) -> TrainState:
    """Returns a copy on the devices, since the state itself is donated to the next step."""
    return jax.device_put(state, may_alias=False)


def _has_room(state: TrainState) -> bool:
    """Returns whether the devices can hold two copies beside the most that they have held."""
    shards = [x.addressable_shards[0] for x in jax.tree.leaves(state)]
    memory = shards[0].device.memory_stats() or {}
    free = memory.get("bytes_limit", math.inf) - memory.get("peak_bytes_in_use", 0)
    return free > 2 * sum(shard.data.nbytes for shard in shards)
