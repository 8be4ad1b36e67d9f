"""Prepared examples, stored as a TFDS dataset in ArrayRecord files."""

import contextlib
import io
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from common.base.cache import cached_folder
from common.base.paths import plain_path
from common.data.corpus import Splits
from common.data.examples import Example, Ragged, Split
from common.text.forms import learn_casing
from common.text.parser import parser_version

log = logging.getLogger("storygen")

# TFDS spends about a millisecond on a record, whatever its size.
_STORIES_PER_RECORD = 4096


class Stories(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A record holds many stories: for each feature, their `values` and their `lengths`."""

    VERSION = tfds.core.Version("2.0.0")

    def __init__(self, folder: Path, splits: Mapping[str, Sequence[Example]]) -> None:
        self._splits = splits
        super().__init__(data_dir=plain_path(folder), file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        def vector(dtype: type) -> tfds.features.Tensor:
            return tfds.features.Tensor(shape=(None,), dtype=dtype, encoding="bytes")

        features = {
            name: {"values": vector(values.dtype.type), "lengths": vector(np.int64)}
            for name, values in self._splits["train"][0].items()
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, Any]]]:
        return {split: self._generate_examples(split) for split in self._splits}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, Any]]:
        examples = self._splits[split]
        for start in range(0, len(examples), _STORIES_PER_RECORD):
            features = Split.of(examples[start : start + _STORIES_PER_RECORD]).features
            yield start, {name: asdict(feature) for name, feature in features.items()}


def write_examples(folder: Path, splits: Mapping[str, Sequence[Example]]) -> None:
    """Stores each split in `folder`, from where `Prepared.split` reads it."""
    # TFDS announces a download on standard output, which is for results.
    tfds.disable_progress_bar()
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.redirect_stdout(io.StringIO()):
        Stories(folder, splits).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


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
            write_examples(folder, build(folder))
            casing = learn_casing(s for story in splits["train"] for s in story.sentences)
            (folder / "casing.json").write_text(json.dumps(casing))

        record = {**record, "parser": parser_version()}
        whole_key = [str(Stories.VERSION), record["sha256"], record["parser"], key]
        return cls(cached_folder(kind, whole_key, fill), record)

    @property
    def casing(self) -> dict[str, str]:
        return json.loads((self.folder / "casing.json").read_text())

    def split(self, name: str) -> Split:
        folder = plain_path(self.folder) / Stories.name / str(Stories.VERSION)
        builder = tfds.builder_from_directory(folder)
        records = list(builder.as_data_source(name))

        def joined(feature: str, part: str) -> np.ndarray:
            return np.concatenate([record[feature][part] for record in records])

        return Split({x: Ragged(joined(x, "values"), joined(x, "lengths")) for x in records[0]})
