"""Prepared examples, stored as a TFDS dataset in ArrayRecord files."""

import contextlib
import io
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from common.cache import cached_folder
from common.data.corpus import Splits
from common.data.examples import Example, Split
from common.text.forms import learn_casing
from common.text.parser import parser_version

log = logging.getLogger("storygen")


class Stories(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, splits: Mapping[str, Sequence[Example]]) -> None:
        self._splits = splits
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            name: tfds.features.Tensor(shape=(None,), dtype=values.dtype.type)
            for name, values in self._splits["train"][0].items()
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, Example]]]:
        return {split: self._generate_examples(split) for split in self._splits}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, Example]]:
        yield from enumerate(self._splits[split])


def _write_examples(folder: Path, splits: Mapping[str, Sequence[Example]]) -> None:
    # TFDS announces a download on standard output, which is for results.
    tfds.disable_progress_bar()
    with contextlib.redirect_stdout(io.StringIO()):
        Stories(folder, splits).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    for split, examples in splits.items():
        lengths: dict[str, Any] = Split.of(examples).lengths
        np.savez(folder / f"{split}-lengths.npz", **lengths)


@dataclass(frozen=True)
class Prepared:
    folder: Path
    record: dict[str, Any]
    """Which stories these are, by path and by hash."""

    @classmethod
    def cached(
        cls,
        kind: str,
        splits: Splits,
        record: dict[str, Any],
        key: object,
        build: Callable[[Path], Mapping[str, Sequence[Example]]],
    ) -> "Prepared":
        """`key` holds all but the stories that the examples depend on.

        `build` returns each split's examples, and may leave other files in the folder.
        """

        def fill(folder: Path) -> None:
            log.info("Preparing %d train and %d val stories", *map(len, splits.values()))
            _write_examples(folder, build(folder))
            casing = learn_casing(s for story in splits["train"] for s in story.sentences)
            (folder / "casing.json").write_text(json.dumps(casing))

        record = {**record, "parser": parser_version()}
        return cls(cached_folder(kind, [record["sha256"], record["parser"], key], fill), record)

    @property
    def casing(self) -> dict[str, str]:
        return json.loads((self.folder / "casing.json").read_text())

    def split(self, name: str) -> Split:
        builder = tfds.builder_from_directory(self.folder / Stories.name / str(Stories.VERSION))
        with np.load(self.folder / f"{name}-lengths.npz") as lengths:
            return Split(builder.as_data_source(name), dict(lengths))
