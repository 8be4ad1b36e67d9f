"""The stories that a config names, and the record of them that a model keeps."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import bundled
from common.base.cache import fingerprint
from common.base.errors import require
from common.text.files import STANDARD_INPUT
from common.text.readers import read_stories
from common.text.splits import read_splits, warn_of_shared_stories
from common.text.story import Story

log = logging.getLogger("storygen")

Locate = Callable[[Path | None], Path]
"""Where a corpus' splits are, given the user's path. Without one, it downloads them."""
Splits = dict[str, list[Story]]

OWN_STORIES_ADVICE = "To use stories that you already have, pass --config.data.path=FOLDER_OR_FILE."


@dataclass(frozen=True)
class Corpus:
    path: str | None
    locate: Locate
    is_one_split: bool = False
    """Whether `path` is a file to take whole, and not to cut into splits."""

    @classmethod
    def to_score(
        cls, data: str | os.PathLike[str] | None, trained_on: dict[str, Any], locate: Locate
    ) -> "Corpus":
        """`trained_on` is a model's record. A file without its training stories is all held out."""
        if data is None:
            own, advice = trained_on["path"], "name the stories to score with --data"
            require(
                own != str(STANDARD_INPUT), f"this model was trained on standard input; {advice}"
            )
            is_here = own is None or bundled.resolve(own).exists()
            require(is_here, f"this model was trained on {own}, which is not here; {advice}")
            return cls(own, locate)
        given = os.fspath(data)
        path = bundled.resolve(given)
        if path.is_dir() or _absolute(given) == trained_on["path"] != str(STANDARD_INPUT):
            return cls(given, locate)
        if "stories" not in trained_on:  # Another team's model.
            return cls(given, locate, is_one_split=True)
        train = read_splits(path, [], ["train"])["train"][: trained_on["stories"]["train"]]
        is_other = _hash(train) != trained_on["sha256"]["train"]
        if is_other:
            log.warning(
                "%s is not the file that the model was trained on: all of it is scored", path
            )
        return cls(given, locate, is_other)

    def read(self, split: str, limit: int | None = None) -> list[Story]:
        path = self._path()
        stories = read_stories(path) if self.is_one_split else read_splits(path, [split])[split]
        return _first(stories, limit, split)

    def training_splits(self, train_limit: int | None, eval_limit: int | None) -> Splits:
        limits = {"train": train_limit, "val": eval_limit}
        splits = read_splits(self._path(), list(limits), optional=["test"])
        warn_of_shared_stories(splits)
        return {split: _first(splits[split], limit, split) for split, limit in limits.items()}

    def record(self, splits: Mapping[str, Sequence[Story]]) -> dict[str, Any]:
        is_named = self.path is None or bundled.is_bundled(self.path)
        return {
            "path": self.path if is_named else _absolute(self.path or ""),
            "stories": {split: len(stories) for split, stories in splits.items()},
            "sha256": {split: _hash(stories) for split, stories in splits.items()},
        }

    def _path(self) -> Path:
        require(self.path != "", "the path of the stories is empty")
        return self.locate(None if self.path is None else bundled.resolve(self.path))


def require_two_sentences(stories: list[Story]) -> list[Story]:
    """Returns the stories, if each has a sentence to read and one to write."""
    for story in stories:
        require(len(story.sentences) > 1, f"{story.origin}: a story needs two sentences or more")
    return stories


def _first(stories: list[Story], limit: int | None, split: str) -> list[Story]:
    require(limit is None or limit > 0, f"a limit of {limit} leaves the {split} split empty")
    return stories[:limit]


def _absolute(path: str) -> str:
    return path if Path(path) == STANDARD_INPUT else str(bundled.resolve(path).resolve())


def _hash(stories: Sequence[Story]) -> str:
    return fingerprint([(story.sentences, story.plan) for story in stories])
