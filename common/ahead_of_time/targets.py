"""Devices that are only described, such as `h100:8` or `v5e:2x2`."""

import os
import re
from typing import NamedTuple

import jax
from jax.experimental import topologies

from common.ahead_of_time.cards import CARDS, Card
from common.base.errors import UserError, require
from common.base.sharding import Placement


class Target(NamedTuple):
    placement: Placement
    card: Card | None
    """None for a TPU."""

    @classmethod
    def named(cls, name: str, mode: str) -> "Target":
        """Returns the devices to compile for, and makes everything else run on the CPU."""
        require(
            mode != "pmap", "--compile-for takes parallel.mode jit or fsdp; pmap needs real devices"
        )
        kind, _, count = name.lower().partition(":")
        card, is_tpu = CARDS.get(kind), re.fullmatch(r"v\w+:\d+(x\d+)+", name)
        require(
            is_tpu or (card and re.fullmatch(r"[1-9]\d*", count)),
            f"--compile-for takes a TPU such as v5e:2x2, or CARD:COUNT such as h100:8, "
            f"and not {name!r}; the cards are {', '.join(CARDS)}",
        )
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_compilation_cache", False)  # It cannot load such programs.
        try:
            topology = _cards(card, int(count)) if card else _tpu(name)
        except RuntimeError as error:
            script = "launch/gpu_compiler.sh" if card else "launch/tpu_compiler.sh"
            raise UserError(
                f"cannot compile for {name}: {error} ({script} installs the compiler)"
            ) from None
        return cls(Placement(mode, topology.devices), card)

    @property
    def has_bfloat16(self) -> bool:
        return self.card is None or self.card.capability >= (8, 0)

    def holds(self, size: int) -> bool:
        """Whether a device has so many bytes. The TPU compiler itself refuses what does not fit."""
        share = float(os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION", 0.75))  # What JAX takes.
        return self.card is None or size <= share * self.card.memory


def _cards(card: Card, count: int) -> topologies.TopologyDescription:
    config, topology = card.target_config(), f"1x1x{count}"
    return topologies.get_topology_desc(platform="cuda", target_config=config, topology=topology)


def _tpu(name: str) -> topologies.TopologyDescription:
    os.environ["TPU_SKIP_MDS_QUERY"] = "1"  # Or the compiler asks for a cloud's metadata service.
    os.environ.setdefault("TPU_WORKER_HOSTNAMES", "localhost")
    one_chip = {"chips_per_host_bounds": (1, 1, 1)} if name.endswith(":1x1") else {}
    return topologies.get_topology_desc(name, "tpu", **one_chip)
