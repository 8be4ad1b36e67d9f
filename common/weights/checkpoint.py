"""Finds and reads a checkpoint in the Hugging Face layout."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from common import bundled
from common.base.cache import fingerprint_files
from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed
from common.text.tokenizer import Tokenizer
from common.weights import hub

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# Runs record a hash of these files, so another in the list would keep them from resuming.
_SMALL_FILES = (
    *("config.json", "tokenizer.json", "vocab.json", "merges.txt", "vocab.txt"),
    *("modules.json", "1_Pooling/config.json"),
)


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained model's local folder, and the name that the user gave for it."""

    name: str
    folder: Path

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        """Returns the checkpoint in a folder, on the hub, or among the bundled architectures."""
        folder = bundled.resolve(name)
        if not folder.is_dir():
            require(not name.startswith((".", "/", "~", "@")), f"{name}: no such folder")
            folder = _download(name)
        require((folder / "config.json").is_file(), f"{name}: has no config.json")
        require_unclaimed(*(folder / file for file in (*_SMALL_FILES, *_WEIGHT_FILES)))
        return cls(name, folder)

    @property
    def is_random(self) -> bool:
        """Whether it has no weights, as the bundled architectures have none."""
        return bundled.is_bundled(self.name)

    def json(self, file: str = "config.json") -> Any:
        try:
            return json.loads((self.folder / file).read_text(encoding="utf-8"))
        except ValueError as error:
            raise UserError(f"{self.folder / file}: not valid JSON: {error}") from None

    def tokenizer(self) -> Tokenizer:
        tokenizer, size = Tokenizer.from_folder(self.folder), self.json().get("vocab_size", 0)
        require(
            len(tokenizer) <= size,
            f"{self.name}: its tokenizer has ids up to {len(tokenizer) - 1}, "
            f"past the model's vocabulary of {size}",
        )
        return tokenizer

    def tensors(self) -> dict[str, np.ndarray]:
        # Here, as it takes a second to teach NumPy bfloat16, which safetensors may hold too.
        from common.weights.torch_file import read_torch_file

        safe, pickled = (self.folder / name for name in _WEIGHT_FILES)
        if safe.is_file():
            try:
                return safetensors.numpy.load_file(safe)
            except safetensors.SafetensorError as error:
                raise UserError(f"{safe}: damaged: {error}") from None
        require(pickled.is_file(), f"{self.name}: has neither {' nor '.join(_WEIGHT_FILES)}")
        return read_torch_file(pickled)

    def fingerprint(self) -> str:
        files = (self.folder / name for name in (*_SMALL_FILES, *_WEIGHT_FILES))
        return fingerprint_files(file for file in files if file.is_file())


def find_tokenizer(name: str) -> Tokenizer:
    """Returns a checkpoint's tokenizer, and downloads neither weights nor what is cached."""
    folder = bundled.resolve(name)
    if not folder.is_dir():
        folder = hub.fetch_file(name, "tokenizer.json").parent
    require_unclaimed(*(folder / file for file in _SMALL_FILES))
    return Tokenizer.from_folder(folder)


@functools.cache
def _download(name: str) -> Path:
    """Returns the fetched folder, with the PyTorch pickle only if there are no safetensors."""
    for weights in _WEIGHT_FILES:
        folder = hub.fetch_folder(name, [*_SMALL_FILES, weights])
        if (folder / weights).is_file():
            break
    return folder
