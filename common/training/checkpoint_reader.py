"""Reads parameters from the checkpoints of a run that may be live, and changes nothing there."""

import contextlib
import json
import logging
from typing import NamedTuple

import jax
import numpy as np
from etils import epath
from orbax.checkpoint import v1 as ocp

from common.base.errors import UserError, require
from common.base.hosts import is_first_host, largest_on_any_host
from common.base.paths import is_remote, plain_path
from common.nn.params import Params
from common.training.checkpoints import COMMITTED, catching_damage, validation_loss

log = logging.getLogger("storygen")


class Kept(NamedTuple):
    """A whole checkpoint, as its run has recorded it."""

    stage: str
    step: int
    val_loss: float
    """It is infinite if the checkpoint was saved without validating."""
    checksum: int


def read_checkpoint(run: epath.Path, step: int | None = None) -> tuple[Kept, Params] | None:
    """Returns the checkpoint of that step and its parameters, in the host's memory.

    Without a step, it is the one that the run would export if it ended now: the best of the latest
    stage. That is None if the run has no checkpoint.
    """
    # Orbax takes absolute paths only.
    folder = plain_path(run if is_remote(run) else run.absolute()) / "checkpoints"
    unread: dict[int, str] = {}
    while True:
        kept = {x.step: x for x in _listed(folder) if x.step not in unread}
        wanted = _best(list(kept.values())) if step is None else step
        # The hosts may look at different moments, so the first chooses for all.
        chosen = largest_on_any_host(wanted if is_first_host() and wanted in kept else 0)
        if not chosen:
            break
        with catching_damage() as causes:
            params = _params(folder, kept[chosen])
        if not causes:
            return kept[chosen], params
        unread[chosen] = causes[0]  # The run may have deleted it for a better one, so look again.
        if step is None:
            log.warning("Step %d of %s is gone or damaged (%s)", chosen, run, causes[0])
    if step is None:
        require(not unread, f"{run}: no checkpoint can be read")
        return None
    fault = f"is gone or damaged ({unread[step]})" if unread else "is not kept"
    others = ", ".join(f"{x.step} (stage {x.stage})" for x in kept.values()) or "no checkpoints"
    raise UserError(f"{run}: step {step} {fault}. The run has {others}")


def _listed(folder: epath.Path) -> list[Kept]:
    """Returns the checkpoints by step, without those that are being written or deleted."""
    found = []
    for stage in _entries(folder):
        for path in _entries(stage):
            # On a disk Orbax writes under another name, and in a bucket it marks the end.
            if not path.name.isdecimal() or (is_remote(path) and not (path / COMMITTED).exists()):
                continue
            with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
                metrics = json.loads((path / "metrics" / "metrics").read_text())
                loss, checksum = validation_loss(metrics), metrics["checksums"]["params"]
                found.append(Kept(stage.name, int(path.name), loss, checksum))
    return sorted(found, key=lambda x: x.step)


def _entries(folder: epath.Path) -> list[epath.Path]:
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _best(kept: list[Kept]) -> int:
    """Returns a step, or 0 for none. Stages have other models, so their losses do not compare."""
    latest_first = [x for x in kept[::-1] if x.stage == kept[-1].stage]
    return min(latest_first, key=lambda x: x.val_loss).step if kept else 0


def _params(folder: epath.Path, kept: Kept) -> Params:
    path = folder / kept.stage / str(kept.step)
    stored = ocp.checkpointables_metadata(path).metadata["params"]
    # Asked for as NumPy's arrays, they need none of the devices that they were saved from.
    wanted = jax.tree.map(lambda x: np.broadcast_to(np.zeros((), x.dtype), x.shape), stored)
    params = ocp.load_checkpointables(path, {"params": wanted})["params"]
    sums = (int(x.view(np.uint32).sum(dtype=np.uint32)) for x in jax.tree.leaves(params))
    require(sum(sums) % 2**32 == kept.checksum, "wrong sum of params")
    return params
