"""Where arrays live: a batch's rows are always split over the devices; the state may be."""

from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from common.errors import require_choice

_AXIS = "devices"


class Placement:
    def __init__(self, mode: str) -> None:
        require_choice("parallel.mode", mode, ("jit", "fsdp"))
        self._split_state = mode == "fsdp"
        self.devices = jax.device_count()
        self._mesh = jax.make_mesh((self.devices,), (_AXIS,), axis_types=(AxisType.Auto,))
        self.rows = NamedSharding(self._mesh, PartitionSpec(_AXIS))
        self.replicated = NamedSharding(self._mesh, PartitionSpec())

    def of_state(self, state: Any) -> Any:
        """The sharding of each array in a tree of parameters or optimiser state."""
        return jax.tree.map(lambda x: self._of_shape(x.shape), state)

    def abstract(self, state: Any) -> Any:
        """The target that restores a checkpoint onto these devices, whichever ones wrote it."""
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self._of_shape(x.shape)),
            state,
        )

    def _of_shape(self, shape: tuple[int, ...]) -> NamedSharding:
        divisible = [size if size % self.devices == 0 else 0 for size in shape]
        if not self._split_state or len(shape) < 2 or not any(divisible):
            return self.replicated
        return NamedSharding(self._mesh, PartitionSpec(*[None] * np.argmax(divisible), _AXIS))
