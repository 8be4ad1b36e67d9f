"""Where arrays live: a batch's rows are always split over the devices; the state may be."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from common.base.errors import require_choice

AXIS = "devices"


class Placement:
    """The mesh of devices, and how batches and the state are sharded on it in a parallel mode."""

    def __init__(self, mode: str = "jit", devices: Sequence[Any] | None = None) -> None:
        require_choice("parallel.mode", mode, ("jit", "fsdp", "pmap"))
        # Host by host, as `pmap` has them, so that each host's rows of a batch are one block.
        ordered = sorted(devices or jax.devices(), key=lambda device: device.process_index)
        self.mode, self.devices, self.platform = mode, len(ordered), ordered[0].platform
        self.mesh = Mesh(np.array(ordered), (AXIS,), axis_types=(AxisType.Auto,))
        self.rows = NamedSharding(self.mesh, PartitionSpec(AXIS))
        self.replicated = NamedSharding(self.mesh, PartitionSpec())

    def split_rows(self, batch: Any) -> Any:
        """Returns the global batch, sharded by rows, given this host's rows of it."""
        return jax.make_array_from_process_local_data(self.rows, batch)

    def replicate(self, tree: Any) -> Any:
        """Returns the tree with a copy on every device. Every host must pass the same values."""
        return jax.make_array_from_process_local_data(self.replicated, tree)

    def of_state(self, state: Any) -> Any:
        """Returns the sharding of each array in a tree of parameters or optimiser state."""
        return jax.tree.map(lambda x: self._of_shape(x.shape), state)

    def _of_shape(self, shape: tuple[int, ...]) -> NamedSharding:
        divisible = [size if size % self.devices == 0 else 0 for size in shape]
        if self.mode != "fsdp" or len(shape) < 2 or not any(divisible):
            return self.replicated
        return NamedSharding(self.mesh, PartitionSpec(*[None] * np.argmax(divisible), AXIS))


def abstract(tree: Any, shardings: Any) -> Any:
    """Returns the tree's shapes and types with `shardings`, which is one or a tree of them."""
    return jax.tree.map(
        lambda x, sharding: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
        tree,
        jax.tree.broadcast(shardings, tree),
    )


def gather(tree: Any) -> Any:
    """Returns the whole of each sharded array, in every host's memory."""
    return multihost_utils.process_allgather(tree, tiled=True)
