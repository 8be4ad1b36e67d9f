"""Prepared examples, stored as a TFDS dataset in ArrayRecord files."""

import contextlib
import functools
import io
import json
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorflow_datasets as tfds
from jaxtyping import Int

from common.base.cache import cached_folder
from common.base.paths import plain_path
from common.data.corpus import Splits
from common.data.examples import Example, Ragged, Split
from common.data.rows import TABLE
from common.text.capitals import learn_casing
from common.text.parser import parser_version
from common.text.story import Story
from common.text.tokenizer import Tokenizer

log = logging.getLogger("storygen")

_CASING = "casing.json"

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
    """Stores each split in `folder`, from where `read_examples` reads it."""
    # TFDS announces a download on standard output, which is for results.
    tfds.disable_progress_bar()
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.redirect_stdout(io.StringIO()):
        Stories(folder, splits).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


def read_examples(folder: Path, split: str) -> Split:
    builder = tfds.builder_from_directory(plain_path(folder) / Stories.name / str(Stories.VERSION))
    records = list(builder.as_data_source(split))

    def joined(feature: str, part: str) -> np.ndarray:
        return np.concatenate([record[feature][part] for record in records])

    return Split({x: Ragged(joined(x, "values"), joined(x, "lengths")) for x in records[0]})


@dataclass(frozen=True)
class Part:
    """Some of each story's vectors, which are prepared and cached together."""

    name: str
    key: object
    """The vectors depend only on this, the stories and `sources`."""
    build: Callable[[Path, list[Story], int], Sequence[Example]]
    """It takes a folder for other files, the train and val stories, and how many are train."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """The hashes of the files that it reads, which a run records."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else a run records."""


@dataclass(frozen=True)
class Dataset:
    """The train and val examples, with a folder in the cache for each part."""

    folders: Sequence[Path]
    record: dict[str, Any]
    """Which stories these are, by path and by hash."""
    tokenizer: Tokenizer
    val_stories: Sequence[Story] = field(default=(), repr=False)
    """As they were read, before any was shortened or skipped."""

    @classmethod
    def cached(
        cls,
        kind: str,
        splits: Splits,
        select: Callable[[list[Story], str], list[Story]],
        parts: Sequence[Part],
        record: dict[str, Any],
        tokenizer: Tokenizer,
    ) -> "Dataset":
        """Builds the parts that the cache lacks, from what `select` keeps of each split."""
        record, lock = {**record, "parser": parser_version()}, threading.Lock()
        stories = [record["sha256"][name] for name in splits]

        @functools.cache
        def selected() -> list[list[Story]]:
            log.info("Preparing %d train and %d val stories", *map(len, splits.values()))
            return [select(own, name) for name, own in splits.items()]

        def fill(part: Part, folder: Path) -> None:
            with lock:
                train, val = selected()
            examples = part.build(folder, [*train, *val], len(train))
            with lock:
                write_examples(
                    folder, {"train": examples[: len(train)], "val": examples[len(train) :]}
                )
            if part is parts[0]:
                casing = learn_casing(s for story in splits["train"] for s in story.sentences)
                (folder / _CASING).write_text(json.dumps(casing))

        def folder_of(part: Part) -> Path:
            key = [str(Stories.VERSION), stories, record["parser"], part.key, part.sources]
            return cached_folder(f"{kind}/{part.name}", key, functools.partial(fill, part))

        with ThreadPoolExecutor(1) as thread:
            # An accelerator embeds while the cores parse. On a CPU each part needs them all.
            others = (map if jax.default_backend() == "cpu" else thread.map)(folder_of, parts[1:])
            folders = [folder_of(parts[0]), *others]
        for part in parts:
            record |= {**part.facts, "sha256": record["sha256"] | part.sources}
        return cls(folders, record, tokenizer, splits["val"])

    def file(self, name: str) -> Path:
        """Returns a file that a part has left. It does not exist if none has."""
        files = [folder / name for folder in self.folders]
        return next(filter(Path.exists, files), files[0])

    @property
    def casing(self) -> dict[str, str]:
        return json.loads(self.file(_CASING).read_text())

    @functools.cached_property
    def table(self) -> np.ndarray | None:
        """The array that the examples point into, if they do."""
        return np.load(self.file(TABLE), mmap_mode="r") if self.file(TABLE).exists() else None

    def token_counts(self, size: int) -> Int[np.ndarray, " size"]:
        targets = self.split("train").features["target"]
        return np.bincount(targets.take(np.arange(len(targets.lengths)), 1).values, minlength=size)

    def split(self, name: str) -> Split:
        """Returns the named split, with the vectors of every part."""
        parts = (read_examples(folder, name).features for folder in self.folders)
        return Split({name: feature for part in parts for name, feature in part.items()})
