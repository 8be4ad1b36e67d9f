"""The accelerators that can be compiled for, and their makers' figures."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

import jax
from jax.experimental import topologies

from common.base.errors import UserError, require
from common.base.sharding import Placement

_KIB, _MIB = 2**10, 2**20


@dataclass(frozen=True)
class Card:
    name: str
    capability: tuple[int, int]
    cores: int
    """This counts streaming multiprocessors. The next three fields describe one of them."""
    float_units: int
    threads: int
    shared_kib: int
    clock_ghz: float
    gb_per_second: int
    l2_mib: int
    memory_mib: int

    @property
    def memory(self) -> int:
        return self.memory_mib * _MIB

    def target_config(self) -> str:
        """Returns XLA's `GpuTargetConfigProto` for this card, in protobuf's text form."""
        major, minor = self.capability
        reserved_kib = 1 if major >= 8 else 0  # From Ampere on, CUDA keeps this for each block.
        return f"""
            platform_name: "CUDA"
            device_description_str: "{self.name}"
            dnn_version_info {{ major: 9 minor: 10 }}
            runtime_version {{ major: 12 minor: 9 }}
            gpu_device_info {{
                cuda_compute_capability {{ major: {major} minor: {minor} }}
                core_count: {self.cores}
                fpus_per_core: {self.float_units}
                clock_rate_ghz: {self.clock_ghz}
                threads_per_block_limit: 1024
                threads_per_warp: 32
                threads_per_core_limit: {self.threads}
                shared_memory_per_block: {48 * _KIB}
                shared_memory_per_block_optin: {(self.shared_kib - reserved_kib) * _KIB}
                shared_memory_per_core: {self.shared_kib * _KIB}
                registers_per_core_limit: 65536
                registers_per_block_limit: 65536
                block_dim_limit_x: {2**31 - 1}
                block_dim_limit_y: 65535
                block_dim_limit_z: 65535
                memory_bandwidth: {self.gb_per_second * 10**9}
                l2_cache_size: {self.l2_mib * _MIB}
                device_memory_size: {self.memory}
            }}"""


CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", (9, 0), 132, 128, 2048, 228, 1.98, 3352, 50, 80_995),
    "a100": Card("NVIDIA A100-SXM4-40GB", (8, 0), 108, 64, 2048, 164, 1.41, 1555, 40, 40_300),
    "l4": Card("NVIDIA L4", (8, 9), 58, 128, 1536, 100, 2.04, 300, 48, 22_500),
    "t4": Card("Tesla T4", (7, 5), 40, 64, 1024, 64, 1.59, 320, 4, 15_000),
}


class Target(NamedTuple):
    """The devices to compile for. `card` is None if they are TPUs."""

    placement: Placement
    card: Card | None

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
        """Returns whether `size` bytes fit on a device. The TPU compiler checks that itself."""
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
