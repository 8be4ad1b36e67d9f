"""The exported model folder: settings, weights and tokenizer, with nothing pickled."""

import contextlib
import dataclasses
import inspect
import json
import os
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import flax.linen as nn
import numpy as np
import safetensors.numpy
from etils import epath
from flax.traverse_util import flatten_dict, unflatten_dict

from common.base.cache import cache_root, fingerprint, fingerprint_files
from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed
from common.base.storage import (
    METRICS,
    MODEL,
    RUN_SETTINGS,
    changed_files,
    checksums,
    require_format,
    stamp,
    write_json,
    write_whole,
)
from common.nn.params import Params, parameter_shapes
from common.text.tokenizer import Tokenizer
from common.weights import hub
from common.weights.card import CARD
from common.weights.tensor_file import read_tensors

T = TypeVar("T")

FORMAT_VERSION = 1
_SETTINGS, _WEIGHTS, _TOKENIZER = "model.json", "model.safetensors", "tokenizer.json"


def is_exported(folder: epath.Path) -> bool:
    return (folder / _SETTINGS).exists()


def write_export(
    folder: epath.Path,
    kind: str,
    settings: Mapping[str, Any],
    params: Params,
    tokenizer: Tokenizer,
    other_files: Sequence[str] = (),
) -> None:
    """Writes a model to the folder. `other_files` are there already, and get checksums too."""
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {path: np.asarray(x, order="C") for path, x in flatten_dict(params, sep="/").items()}
    write_whole(folder / _WEIGHTS, safetensors.numpy.save(tensors))
    record = write_tokenizer(folder, kind, tokenizer, [_WEIGHTS, *other_files])
    # The settings land last and whole, so a folder that has them is complete.
    write_json(folder / _SETTINGS, {**record, **settings})


def write_tokenizer(
    folder: epath.Path, kind: str, tokenizer: Tokenizer, other_files: Sequence[str]
) -> dict[str, Any]:
    """Writes the tokenizer, and returns the start of the settings, with each file's checksum."""
    write_whole(folder / _TOKENIZER, tokenizer.to_json())
    sums = checksums(folder, [_TOKENIZER, *other_files])
    return {**stamp(FORMAT_VERSION), "kind": kind, "checksums": sums}


def rewrite_setting(folder: epath.Path, name: str, section: Mapping[str, Any]) -> None:
    """Replaces one section of an exported model's settings."""
    with reading(folder / _SETTINGS) as file:
        record = {**json.loads(file.read_text()), name: section}
    write_json(file, record)


def require_finite_weights(source: object, tensors: Mapping[str, np.ndarray]) -> None:
    for name, tensor in tensors.items():
        require(np.isfinite(tensor).all(), f"{source}: damaged: {name} is not finite")


@dataclass(frozen=True)
class Export:
    """An exported model's folder and settings, from which its other parts are read on demand."""

    folder: epath.Path
    settings: dict[str, Any]
    file: epath.Path
    """The settings were read from here."""

    @classmethod
    def open(cls, path: str | os.PathLike[str], kind: str) -> "Export":
        """Returns the checked model in a folder, in a run folder, or on the hub by that name."""
        folder = _download(str(path)) if hub.names_a_repository(path) else epath.Path(path)
        folder = folder.expanduser()
        require(folder.exists(), f"{path}: no such folder")
        if is_exported(folder / MODEL):
            folder /= MODEL
        require(
            is_exported(folder),
            f"{path}: holds no exported model, and is not a run that has saved a checkpoint yet",
        )
        return cls.read(folder, folder / _SETTINGS, kind)

    @classmethod
    def read(
        cls, folder: epath.Path, file: epath.Path, kind: str, is_checked: bool = True
    ) -> "Export":
        """Returns the model whose settings are in `file`, and whose other parts in `folder`."""
        with reading(file):
            settings = json.loads(file.read_text())
            version, found = settings.pop("format_version"), settings.pop("kind")
            settings.setdefault("architecture", kind)  # Each task once had only one.
        require_format(folder, version, FORMAT_VERSION)
        require(found == kind, f"{folder}: holds a model of kind {found}, not {kind}")
        require_unclaimed(folder / CARD, folder.parent / RUN_SETTINGS, folder.parent / METRICS)
        export = cls(folder, settings, file)
        if is_checked:
            export._require_unchanged()
        return export

    def setting(self, name: str, kind: type[T]) -> T:
        """Returns a section of the settings as the dataclass `kind`."""
        with reading(self.file, "damaged, or from a later release"):
            return from_dict(kind, self.settings[name])

    @property
    def architecture(self) -> str:
        return str(self.settings["architecture"])

    @property
    def checkpoint(self) -> dict[str, Any] | None:
        """The `stage` and `step` of the weights, if they were exported from a checkpoint."""
        return self.settings.get("checkpoint")

    @property
    def card(self) -> str:
        return (self.folder / CARD).read_text() if (self.folder / CARD).exists() else ""

    @property
    def data(self) -> dict[str, Any]:
        """The stories that the model was trained on, by path and by hash."""
        with reading(self.file):
            return self.settings["data"]

    def tokenizer(self, vocab_size: int) -> Tokenizer:
        with reading(self.folder / _TOKENIZER) as file:
            tokenizer = Tokenizer(file.read_text())
        require(
            len(tokenizer) <= vocab_size,
            f"{file}: has ids up to {len(tokenizer) - 1}, past the vocabulary of {vocab_size}",
        )
        return tokenizer

    def weights(self) -> dict[str, np.ndarray]:
        """Returns the stored parameters by path, whatever model they are for."""
        with reading(self.folder / _WEIGHTS) as file:
            return read_tensors(file)

    def params(self, model: nn.Module) -> Params:
        """Returns the stored parameters, and refuses those that do not fit `model`."""
        with reading(self.folder / _WEIGHTS) as file:
            tensors = read_tensors(file)
            params = unflatten_dict(tensors, sep="/")
        require(tensors_fit(tensors, model), f"{file}: its tensors do not fit {_SETTINGS}")
        if _WEIGHTS not in self.settings.get("checksums", ()):
            require_finite_weights(file, tensors)
        return params

    def _require_unchanged(self) -> None:
        """Checks the files that are there. An absent one, like the event graph, may be unneeded."""
        with reading(self.file):
            sums = dict(self.settings.get("checksums", {}))
            require(not any(map(_leaves_the_folder, sums)), "a checksum is of a file elsewhere")
        if changed := changed_files(self.folder, sums):
            raise UserError(
                f"{self.folder / changed[0]}: damaged: it has changed since it was exported. "
                "Copy or export the model again, or, if you changed it, remove its checksum "
                f"from {self.file.name}"
            )


def _leaves_the_folder(name: str) -> bool:
    return name.startswith("/") or ":" in name or ".." in name


def tensors_fit(tensors: Mapping[str, np.ndarray], model: nn.Module) -> bool:
    """Returns whether the tensors fit. That takes a trace of the model, so a yes is cached."""
    found = {path: x.shape for path, x in tensors.items()}
    source = Path(inspect.getfile(type(model)))  # A user's own may have been edited.
    code = fingerprint_files([source] if source.exists() else [])
    mark = cache_root() / "checked" / fingerprint([stamp(FORMAT_VERSION), repr(model), found, code])
    if os.path.exists(mark):
        return True
    wanted = flatten_dict(parameter_shapes(model), sep="/")
    if found != {path: x.shape for path, x in wanted.items()}:
        return False
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    return True


def _download(name: str) -> epath.Path:
    # The settings first, so that another library's gigabytes are not fetched in vain.
    is_ours = (hub.fetch_folder(name, [_SETTINGS]) / _SETTINGS).exists()
    require(is_ours, f"{name}: is on the model hub, but has no {_SETTINGS} of storygen-jax")
    return epath.Path(hub.fetch_folder(name))


@contextlib.contextmanager
def reading(file: epath.Path, fault: str = "damaged") -> Iterator[epath.Path]:
    """Turns whatever goes wrong while reading part of a model into one clear error."""
    require(file.exists(), f"{file}: no such file")
    require_unclaimed(file)
    try:
        yield file
    except Exception as error:  # `tokenizers` raises a bare Exception.
        raise UserError(f"{file}: {fault}: {error}") from None


def from_dict(kind: type[T], values: Mapping[str, Any]) -> T:
    """Returns the dataclass `kind` from its JSON form, with nested dataclasses and tuples."""
    hints = typing.get_type_hints(kind)

    def rebuild(name: str, value: Any) -> Any:
        for option in (hints.get(name), *typing.get_args(hints.get(name))):
            if isinstance(option, type) and dataclasses.is_dataclass(option) and value is not None:
                return from_dict(option, value)
        return tuple(value) if isinstance(value, list) else value

    return kind(**{name: rebuild(name, value) for name, value in values.items()})
