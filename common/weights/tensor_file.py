"""Reads a safetensors file into memory that JAX on a CPU can use as it is."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import safetensors.numpy
from etils import epath
from jaxtyping import UInt8

from common.base.paths import is_remote

_ALIGNMENT = 64  # XLA copies an array that starts anywhere else.
_THREADS = 4


def read_tensors(file: epath.Path) -> dict[str, np.ndarray]:
    """Returns the file's tensors by name, and raises an error if it is damaged.

    Most of loading is the cost of touching fresh memory. The tensors therefore share one block,
    for which NumPy asks for huge pages, and several threads fill it. A mapped file would be quicker
    still, but would crash the process if the model were exported again while in use.
    """
    if is_remote(file):
        return safetensors.numpy.load(file.read_bytes())
    # `safe_open` checks the header, and that its offsets and shapes agree with the file.
    with safetensors.safe_open(file, "numpy") as checked, ThreadPoolExecutor(_THREADS) as pool:
        with open(file, "rb") as stream:
            header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
            data_start, names = stream.tell(), checked.keys()
        free = np.empty(file.stat().length + _ALIGNMENT * len(names), np.uint8)
        tensors, reads = {}, []
        for name in names:
            if header[name]["dtype"] != "F32":  # Never in a model that we exported.
                tensors[name] = checked.get_tensor(name)
                continue
            start, end = header[name]["data_offsets"]
            own, free = np.split(free[-free.ctypes.data % _ALIGNMENT :], [end - start])
            tensors[name] = own.view("<f4").reshape(header[name]["shape"])
            reads.append(pool.submit(_fill, own, file, data_start + start))
        for read in reads:
            read.result()
    return tensors


def _fill(memory: UInt8[np.ndarray, " bytes"], file: epath.Path, offset: int) -> None:
    with open(file, "rb") as stream:
        stream.seek(offset)
        if stream.readinto(memory.data) != len(memory):
            raise EOFError("it became shorter while it was read")
