"""The stories that a config names, and the record of them that a model keeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import bundled
from common.cache import fingerprint
from common.errors import require
from common.text.readers import read_stories
from common.text.splits import read_split
from common.text.story import Story

Download = Callable[[], Path]
Splits = dict[str, list[Story]]


@dataclass(frozen=True)
class Corpus:
    path: str | None
    download: Download
    """Where the stories come from when there is no path."""
    is_one_split: bool = False
    """Whether `path` is a file to take whole, and not to cut into splits."""

    @classmethod
    def to_score(cls, given: str | None, trained_on: str | None, download: Download) -> "Corpus":
        """A file that the model was not trained on is all held out."""
        if given is None:
            return cls(trained_on, download)
        path = bundled.resolve(given).resolve()
        is_new = trained_on is None or path != bundled.resolve(trained_on).resolve()
        return cls(given, download, is_new and path.is_file())

    def read(self, split: str, limit: int | None = None) -> list[Story]:
        require(limit is None or limit > 0, f"a limit of {limit} leaves the {split} split empty")
        require(self.path != "", "the path of the stories is empty")
        path = self.download() if self.path is None else bundled.resolve(self.path)
        stories = (read_stories(path) if self.is_one_split else read_split(path, split))[:limit]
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
