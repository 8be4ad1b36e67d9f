"""The stories that a config names, and the record of them that a model keeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import bundled
from common.cache import fingerprint
from common.errors import require
from common.text.splits import read_split
from common.text.story import Story

Splits = dict[str, list[Story]]


@dataclass(frozen=True)
class Corpus:
    path: str | None
    download: Callable[[], Path]
    """Where the stories come from when there is no path."""

    def read(self, split: str, limit: int | None = None) -> list[Story]:
        require(limit is None or limit > 0, f"a limit of {limit} leaves the {split} split empty")
        require(self.path != "", "data.path is empty")
        location = self.download() if self.path is None else bundled.resolve(self.path)
        stories = read_split(location, split)[:limit]
        for story in stories:
            require(
                len(story.sentences) > 1, f"{story.origin}: a story needs two sentences or more"
            )
        return stories

    def training_splits(self, train_limit: int | None, eval_limit: int | None) -> Splits:
        return {"train": self.read("train", train_limit), "val": self.read("val", eval_limit)}

    def record(self, splits: Mapping[str, Sequence[Story]]) -> dict[str, Any]:
        path = self.path
        if path is not None and not bundled.is_bundled(path):
            path = str(bundled.resolve(path).resolve())
        return {
            "path": path,
            "stories": {split: len(stories) for split, stories in splits.items()},
            "sha256": {
                split: fingerprint([(story.sentences, story.plan) for story in stories])
                for split, stories in splits.items()
            },
        }
