"""Joins several hosts into one run. The first does all the writing."""

import argparse
import logging
import os
import sys

import jax
import numpy as np
from jax.experimental import multihost_utils

from common.cache import fingerprint
from common.cli import positive_int
from common.errors import UserError, require


def add_host_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several hosts (run the same command on each)").add_argument
    add("--distributed", action="store_true", help="find the others, under Slurm or on a TPU pod")
    add("--coordinator", metavar="HOST:PORT", help="or else: where process 0 listens")
    add("--num-processes", type=positive_int, metavar="N", help="for --coordinator")
    add("--process-id", type=int, metavar="I", help="for --coordinator: from 0")


def join_hosts(args: argparse.Namespace) -> None:
    """Acts on the flags. This must come before JAX's first computation."""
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


def wait_for_hosts() -> None:
    multihost_utils.sync_global_devices("storygen")


def require_same_on_all_hosts(value: object, what: str) -> None:
    own = np.frombuffer(bytes.fromhex(fingerprint(value)), np.uint8)
    require((multihost_utils.process_allgather(own) == own).all(), f"the hosts differ in {what}")
