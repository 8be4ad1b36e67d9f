"""The stories that a config names, and the record of them that a model keeps."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from common import bundled
from common.base.cache import fingerprint
from common.base.errors import UserError, require, require_choice
from common.base.storage import disk_advice
from common.text.files import STANDARD_INPUT
from common.text.names import mask_names
from common.text.reading import AS_USUAL, STORY_ROLES, Reading
from common.text.splits import holds_splits, read_input, read_splits
from common.text.story import Story

log = logging.getLogger("storygen")

Locate = Callable[[Path | None], Path]
"""Where a corpus' splits are, given the user's path. Without one, it downloads them."""
Splits = dict[str, list[Story]]

OWN_STORIES_ADVICE = "To use stories that you already have, pass --config.data.path=FOLDER_OR_FILE."


@dataclass(frozen=True)
class Corpus:
    """A file or folder of stories, and how to read it. Without a path, it is downloaded."""

    path: str | None
    locate: Locate
    reading: Reading = AS_USUAL
    is_one_split: bool = False
    """Whether `path` is to be taken whole, and not cut into splits."""

    @classmethod
    def configured(cls, data: Any, locate: Locate) -> "Corpus":
        """Returns the corpus of a config's `data` section."""
        reading = Reading(data.get("fields"), data.get("layout"), "--config.data.")
        for role in reading.named:
            require_choice("a role in data.fields", role, STORY_ROLES)
        return cls(data.path, locate, reading)

    @classmethod
    def to_score(
        cls,
        data: str | os.PathLike[str] | None,
        trained_on: dict[str, Any],
        locate: Locate,
        reading: Reading = AS_USUAL,
    ) -> "Corpus":
        """Returns the corpus at `data`, or else the one in a model's record, `trained_on`.

        A file that lacks the model's training stories is all held out.
        """
        own, kept = trained_on["path"], trained_on.get("reading", {})
        fields = ",".join(f"{role}={x}" for role, x in reading.named.items() if role in STORY_ROLES)
        as_trained = Reading(fields or kept.get("fields"), reading.layout or kept.get("layout"))
        if data is None:
            advice = "name the stories to score with --data"
            require(
                own != str(STANDARD_INPUT), f"this model was trained on standard input; {advice}"
            )
            is_here = own is None or bundled.resolve(own).exists()
            require(is_here, f"this model was trained on {own}, which is not here; {advice}")
            return cls(own, locate, as_trained)
        given = os.fspath(data)
        if _absolute(given) == own != str(STANDARD_INPUT):
            return cls(given, locate, as_trained)
        path, reading = bundled.resolve(given), Reading(fields, reading.layout)
        is_one_split = not holds_splits(path, reading)
        if "stories" not in trained_on:  # Another team's model.
            return cls(given, locate, reading, is_one_split)
        if kept or is_one_split:
            with _quietly(), contextlib.suppress(UserError):  # These may have another layout.
                train = read_splits(path, [], ["train"], as_trained).get("train", [])
                if _hash(train[: trained_on["stories"]["train"]]) == trained_on["sha256"]["train"]:
                    return cls(given, locate, as_trained)
                # Names show that they fit another file; positions and a layout fit any.
                if not (reading.fields or re.search(r"[=+]\s*\d", as_trained.fields or "")):
                    reading = Reading(as_trained.fields, reading.layout)
        if is_one_split:
            log.warning(
                "%s is not the file that the model was trained on: all of it is scored", path
            )
        return cls(given, locate, reading, is_one_split)

    def read(self, split: str, limit: int | None = None) -> list[Story]:
        stories = read_input(self._path(), None if self.is_one_split else split, self.reading)
        return _first(stories, limit, split)

    def splits(self, train_limit: int | None, eval_limit: int | None) -> Splits:
        """Returns the train, val and any test stories, and warns of those in two splits."""
        limits = {"train": train_limit, "val": eval_limit}
        splits = read_splits(self._path(), list(limits), ["test"], self.reading)
        warn_of_shared_stories(splits)
        return {split: _first(own, limits.get(split), split) for split, own in splits.items()}

    def record(self, splits: Mapping[str, Sequence[Story]]) -> dict[str, Any]:
        """Returns the path, counts and hashes by which a model remembers these stories."""
        is_named = self.path is None or bundled.is_bundled(self.path)
        record: dict[str, Any] = {
            "path": self.path if is_named else _absolute(self.path or ""),
            "stories": {split: len(stories) for split, stories in splits.items()},
            "sha256": {split: _hash(stories) for split, stories in splits.items()},
        }
        if self.reading.fields or self.reading.layout:
            record["reading"] = {"fields": self.reading.fields, "layout": self.reading.layout}
        return record

    def _path(self) -> Path:
        require(self.path != "", "the path of the stories is empty")
        return self.locate(None if self.path is None else bundled.resolve(self.path))


class SplitFiles(NamedTuple):
    lines: dict[str, list[str]]
    """The lines of each file, by its path in the folder."""
    stories: list[Story]
    """What reading those files should give."""


def write_splits(folder: Path, splits: Mapping[str, SplitFiles]) -> None:
    """Writes the splits, and warns of any story that is not read back as it was written."""
    with disk_advice(folder, "Make room, empty the folder, and run the same command again."):
        for name, lines in (x for own in splits.values() for x in own.lines.items()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    for split, (files, stories) in splits.items():
        log.info("Wrote %d stories to %s", len(stories), ", ".join(files))
        with _quietly():
            try:
                found = {(x.sentences, x.plan) for x in read_input(folder, split)}
            except UserError:
                found = set()
        if others := [x.origin for x in stories if (x.sentences, x.plan) not in found]:
            message = "%d stories of %s are not read back as they were written, such as that of %s"
            log.warning(message, len(others), split, others[0])


def require_two_sentences(stories: list[Story]) -> list[Story]:
    """Returns the stories, if each has a sentence to read and one to write."""
    for story in stories:
        require(len(story.sentences) > 1, f"{story.origin}: a story needs two sentences or more")
    return stories


def warn_of_shared_stories(splits: Mapping[str, Sequence[Story]]) -> None:
    """Warns of stories in two splits that differ at most in case, punctuation or first names."""
    seen: dict[str, dict[int, str]] = {}
    for name, stories in splits.items():
        own = {
            hash(re.sub(r"\W", "", mask_names(" ".join(story.sentences))).lower()): story.origin
            for story in stories
        }
        for other, theirs in seen.items():
            if shared := [(theirs[key], origin) for key, origin in own.items() if key in theirs]:
                log.warning(
                    "%d stories are in both %s and %s, which flatters the scores: %s is %s",
                    *(len(shared), other, name, *shared[0]),
                )
        seen[name] = own


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silences the log for a trial reading, so that a command says only once what it read."""
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


def _first(stories: list[Story], limit: int | None, split: str) -> list[Story]:
    require(limit is None or limit > 0, f"a limit of {limit} leaves the {split} split empty")
    return stories[:limit]


def _absolute(path: str) -> str:
    return path if Path(path) == STANDARD_INPUT else str(bundled.resolve(path).resolve())


def _hash(stories: Sequence[Story]) -> str:
    return fingerprint([(story.sentences, story.plan) for story in stories])
