"""Joins several hosts into one run. The first does all the writing."""

import argparse
import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils

from common.base.cache import fingerprint
from common.base.errors import UserError, require
from common.base.outputs import write_lines


def join_hosts(args: argparse.Namespace) -> None:
    """Connects to the hosts that the flags name. Call it before JAX's first computation."""
    by_hand = args.coordinator, args.num_processes, args.process_id
    if by_hand != (None, None, None):
        require(None not in by_hand, "--coordinator, --num-processes and --process-id go together")
        require(not args.distributed, "give --distributed or --coordinator, and not both")
        require(args.coordinator.rpartition(":")[2].isdecimal(), "--coordinator takes HOST:PORT")
        require(0 <= args.process_id < args.num_processes, "--process-id is from 0 to N - 1")
        jax.distributed.initialize(
            *by_hand,
            cluster_detection_method="deactivate",
            # JAX would listen on every interface.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", by_hand[0]),
        )
    elif args.distributed:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise UserError(
                f"--distributed found no cluster ({error}); use --coordinator"
            ) from None
    else:
        return
    # The libraries that connect hosts print to standard output, which is for results.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
    os.dup2(2, 1)
    wait_for_hosts()  # Connecting times out soon, so it must not wait until data is prepared.
    if not is_first_host():
        logging.getLogger("storygen").setLevel(logging.WARNING)


def is_first_host() -> bool:
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def write_results(lines: Iterable[str], output: Path | None = None) -> None:
    """Writes the lines to `output` or standard output, on the first host only."""
    if is_first_host():
        write_lines(lines, output)


def largest_on_any_host(value: int) -> int:
    if jax.process_count() == 1:  # Called at every step.
        return int(value)
    return int(multihost_utils.process_allgather(np.int32(value)).max())


def wait_for_hosts() -> None:
    multihost_utils.sync_global_devices("storygen")


def require_same_on_all_hosts(value: object, what: str) -> None:
    own = np.frombuffer(bytes.fromhex(fingerprint(value)), np.uint8)
    require((multihost_utils.process_allgather(own) == own).all(), f"the hosts differ in {what}")
