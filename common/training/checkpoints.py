"""A stage's checkpoints: the latest two, and the one with the lowest validation loss."""

import contextlib
import errno
import json
import logging
import math
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from etils import epath
from jaxtyping import UInt32
from orbax.checkpoint import v1 as ocp

from common.base.errors import UserError, require
from common.base.hosts import is_first_host, largest_on_any_host, wait_for_hosts
from common.base.paths import has_special_characters, is_remote, plain_path
from common.base.runtime import is_out_of_memory
from common.nn.params import Params
from common.training.step import NOT_FINITE_ADVICE, TrainState

log = logging.getLogger("storygen")

COMMITTED = "commit_success.txt"

_DAMAGE_ERRNOS = None, errno.ENOENT, errno.EISDIR, errno.ENOTDIR
_UNREACHED = re.compile("UNAVAILABLE|PERMISSION_DENIED|UNAUTHENTICATED|DEADLINE_EXC|RESOURCE_EXH")


def validation_loss(metrics: Any) -> float:
    """Returns a checkpoint's validation loss, or infinity if it was saved without validating."""
    return math.inf if metrics["val_loss"] is None else metrics["val_loss"]


class Snapshot(NamedTuple):
    """A state to save, with the checksum and finiteness of each array in `inspections`."""

    step: int
    state: TrainState
    val_loss: float | None
    inspections: TrainState

    @classmethod
    def of(cls, step: int, state: TrainState, val_loss: float | None) -> "Snapshot":
        """Returns a snapshot, and starts all that the devices must compute for saving it."""
        return cls(step, state, val_loss, jax.tree.map(_inspect, state))


class Checkpoints:
    """Saves and restores the states in a folder, and moves damaged ones aside."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder, self._aside = folder, folder.parent / "damaged"
        if is_first_host():
            self._tidy()
        wait_for_hosts()
        # Orbax cannot open a folder in which one checkpoint's metadata is damaged.
        paths, damaged = self._steps(), {}
        for path in paths:
            with catching_damage() as causes:
                json.loads((path / "_CHECKPOINT_METADATA").read_text())
                validation_loss(json.loads((path / "metrics" / "metrics").read_text()))
            if causes:
                damaged[path] = causes[0]
        self._set_aside(damaged, len(paths))
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.wait()
        self._checkpointer.close()

    def wait(self) -> None:
        self._checkpointer.wait()

    def save(self, snapshot: Snapshot) -> None:
        """Returns once the host has the state; the files are written in the background."""
        step, state, val_loss, inspections = snapshot
        metrics = {"val_loss": val_loss, "checksums": _checksums(inspections)}
        is_finite = all(x[1] for x in jax.device_get(jax.tree.leaves(inspections)))
        require(is_finite, f"the weights are not finite at step {step}; {NOT_FINITE_ADVICE}")
        # Without `force`, Orbax skips a save while the one before is still being written.
        # It also adds the metrics to the dictionary that it is given, hence the copy.
        self._checkpointer.save_checkpointables_async(
            step, dict(state), force=True, metrics=metrics
        )

    def check(self) -> None:
        """Raises whatever went wrong in the background, and does not wait."""
        if jax.process_count() == 1 and not self._checkpointer.is_saving_in_progress():
            self.wait()

    def lowest_loss_step(self) -> int | None:
        """Returns the latest step with the lowest loss, or None if none was validated."""
        saved, lowest = self._checkpointer.checkpoints, self.lowest_loss()
        return max((x.step for x in saved if x.metrics["val_loss"] == lowest), default=None)

    def lowest_loss(self) -> float:
        return min(
            (validation_loss(x.metrics) for x in self._checkpointer.checkpoints), default=math.inf
        )

    def latest(self, abstract: TrainState) -> tuple[int, TrainState] | None:
        """Returns the step and state of the latest sound checkpoint, or None if there is none."""
        return self._first_sound(self._checkpointer.checkpoints[::-1], abstract)

    def best_params(self, abstract: Params) -> tuple[int, Params]:
        """Returns the best step and its parameters. A tie goes to the latest, which Orbax keeps."""
        self.wait()
        ranked = sorted(
            self._checkpointer.checkpoints[::-1], key=lambda x: validation_loss(x.metrics)
        )
        if found := self._first_sound(ranked, {"params": abstract}):
            return found[0], found[1]["params"]
        raise UserError(f"{self._folder}: has no sound checkpoint left; run again to train anew")

    def _steps(self) -> list[epath.Path]:
        entries = self._folder.iterdir() if self._folder.exists() else ()
        return sorted(entry for entry in entries if entry.name.isdecimal())

    def _tidy(self) -> None:
        if is_remote(self._folder):
            # There Orbax saves in place, and writes this file last. Without it, a kill came first.
            for path in self._steps():
                if not (path / COMMITTED).exists():
                    path.rmtree()
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        if has_special_characters(self._folder) and not self._steps():
            # Earlier releases took sound checkpoints under such a path for damaged.
            for path in sorted(Path(self._aside).glob(f"{self._folder.name}-*-*"), reverse=True):
                step = self._folder / path.name.split("-")[-2]
                if not step.exists():
                    log.info("Trying %s again", path)
                    path.rename(step)

    def _first_sound(
        self, candidates: Sequence[Any], abstract: TrainState
    ) -> tuple[int, TrainState] | None:
        damaged, found = {}, None
        for saved in candidates:
            with catching_damage() as causes:
                state = self._checkpointer.load_checkpointables(saved.step, dict(abstract))
                for part, checksum in _checksums(jax.tree.map(_inspect, state)).items():
                    require(checksum == saved.metrics["checksums"][part], f"wrong sum of {part}")
            if not causes:
                found = saved.step, state
                break
            damaged[self._folder / str(saved.step)] = causes[0]
        if damaged:
            self._checkpointer.close()
            self._set_aside(damaged, len(candidates))
            self._open()
        return found

    def _set_aside(self, damaged: dict[Any, str], among: int) -> None:
        """Moves the checkpoints aside without deleting them, in case the fault was the disk's."""
        if len(damaged) == among > 1:
            raise UserError(
                f"{self._folder}: no checkpoint can be read ({next(iter(damaged.values()))}); "
                "to train this stage anew, remove the folder"
            )
        if damaged and is_first_host():
            self._aside.mkdir(exist_ok=True)
            # A bucket has a folder only once there is a file in it.
            (self._aside / "README").write_text("Checkpoints that could not be read.\n")
            for path, cause in damaged.items():
                aside = self._aside / f"{self._folder.name}-{path.name}-{time.time():.0f}"
                path.rename(aside)
                log.warning("%s is damaged (%s); moved to %s, and falling back", path, cause, aside)
        wait_for_hosts()

    def _open(self) -> None:
        policies: Any = ocp.training.preservation_policies
        keep = [
            policies.LatestN(2),
            policies.BestN(get_metric_fn=validation_loss, reverse=True, n=1),
        ]
        self._checkpointer = ocp.training.Checkpointer(
            plain_path(self._folder),
            preservation_policy=policies.AnyPreservationPolicy(keep),
            cleanup_tmp_directories=True,
        )


@contextlib.contextmanager
def catching_damage() -> Iterator[list[str]]:
    """Catches what is wrong with the files, on any host, but not a failure to reach them."""
    causes: list[str] = []
    try:
        yield causes
    except Exception as error:  # Orbax and TensorStore raise nearly anything.
        is_unreached = isinstance(error, OSError) and error.errno not in _DAMAGE_ERRNOS
        if is_unreached or is_out_of_memory(error) or _UNREACHED.search(str(error)):
            raise
        causes.append(str(error).partition("\n")[0][:200])
    if largest_on_any_host(len(causes)) and not causes:
        causes.append("another host could not read it")


def _inspect(x: jax.Array) -> UInt32[jax.Array, " 2"]:
    """Returns a checksum that is the same on any devices, and whether every number is finite."""
    # On CPUs, several programs that sum over devices deadlock if they are under way at once.
    return _sums(x) if x.is_fully_replicated else _sums(x).block_until_ready()


@jax.jit  # For each shape of array, which compiles far sooner than one program for all arrays.
def _sums(x: jax.Array) -> UInt32[jax.Array, " 2"]:
    checksum = jax.lax.bitcast_convert_type(x, jnp.uint32).sum(dtype=jnp.uint32)
    return jnp.stack([checksum, jnp.isfinite(x).all()])


def _checksums(inspections: TrainState) -> dict[str, int]:
    return {
        part: sum(int(x[0]) for x in jax.tree.leaves(tree)) % 2**32
        for part, tree in jax.device_get(inspections).items()
    }
