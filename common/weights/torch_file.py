"""Reads `pytorch_model.bin` without PyTorch, and without running anything that the file names."""

import collections
import pickle
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np

from common.base.errors import UserError

_STORAGE_TYPES = {
    "DoubleStorage": np.float64,
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


@dataclass(frozen=True)
class _Tensor:
    """A view of a storage, whose bytes come later in the file."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self, flat: np.ndarray) -> np.ndarray:
        strides = [stride * flat.itemsize for stride in self.strides]
        # Unlike `as_strided`, this constructor checks that the view stays inside the buffer.
        raw = flat.view(np.uint8).data
        return np.ndarray(self.shape, flat.dtype, raw, self.offset * flat.itemsize, strides)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGE_TYPES:
            return name
        match module, name:
            case "collections", "OrderedDict":
                return collections.OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *arguments: _Tensor(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is not allowed")

    def persistent_load(self, identity: tuple[Any, ...]) -> str:
        _, kind, key = identity[:3]
        self.dtypes[key] = np.dtype(_STORAGE_TYPES[kind])
        return key


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """Returns the file's tensors by name, from either of PyTorch's layouts."""
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            tensors, storages = _read_zip(file) if zipped else _read_legacy(file)
        return {name: tensor.array(storages[tensor.storage]) for name, tensor in tensors.items()}
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(f"{path}: not a readable file of PyTorch weights: {error}") from None


def _read_zip(file: IO[bytes]) -> tuple[dict[str, _Tensor], dict[str, np.ndarray]]:
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].split("/")[0]
        unpickler = _Unpickler(archive.open(f"{root}/data.pkl"))
        tensors = unpickler.load()
        return tensors, {
            key: np.frombuffer(archive.read(f"{root}/data/{key}"), dtype)
            for key, dtype in unpickler.dtypes.items()
        }


def _read_legacy(file: IO[bytes]) -> tuple[dict[str, _Tensor], dict[str, np.ndarray]]:
    """Reads the layout before PyTorch 1.6: five pickles, then each storage's length and bytes."""
    for _header in ("magic number", "protocol", "system"):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    tensors, storages = unpickler.load(), {}
    for key in _Unpickler(file).load():
        (count,) = struct.unpack("<q", file.read(8))
        dtype = unpickler.dtypes[key]
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return tensors, storages
