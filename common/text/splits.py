"""Finds the train, val and test stories of a folder or of a single file."""

import hashlib
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from common.base.errors import require, require_choice
from common.text.files import STANDARD_INPUT, name_of
from common.text.layouts import pairs
from common.text.names import mask_names
from common.text.readers import JSON_SUFFIXES, TABLE_SUFFIXES, read_stories, suffix_of
from common.text.reading import AS_USUAL, Reading
from common.text.story import SPLITS, Story

log = logging.getLogger("storygen")

_ALIASES = {
    "train": {"train", "training"},
    "val": {"val", "valid", "validation", "dev"},
    "test": {"test"},
}


def read_input(path: Path, split: str | None = None, reading: Reading = AS_USUAL) -> list[Story]:
    """One split, or else every story of the file or folder."""
    if split:
        return read_splits(path, [split])[split]
    if not path.is_dir():
        return read_stories(path)
    splits = read_splits(path, [], SPLITS)
    require(splits, f"{path}: holds no split; expected a file such as train.tsv")
    log.info("%s: %s", path, ", then ".join(f"{len(x)} of {name}" for name, x in splits.items()))
    return [story for stories in splits.values() for story in stories]


def holds_splits(path: Path, reading: Reading) -> bool:
    return path.is_dir()


def read_splits(
    path: Path, wanted: Sequence[str], optional: Sequence[str] = (), reading: Reading = AS_USUAL
) -> dict[str, list[Story]]:
    for split in wanted:
        require_choice("the split", split, SPLITS)
    require(path == STANDARD_INPUT or path.exists(), f"{path}: no such file or folder")
    if path.is_dir():
        files = {split: _find_file(path, split) for split in (*wanted, *optional)}
        for split in wanted:
            require(files[split], f"{path}: no {split} split; expected a file such as {split}.tsv")
        return {split: read_stories(file) for split, file in files.items() if file}
    splits: dict[str, list[Story]] = {split: [] for split in SPLITS}
    for story in read_stories(path):
        splits[_assign(story)].append(story)
    for split in wanted:
        require(
            splits[split],
            f"{name_of(path)}: too few stories for a {split} split; give a folder of splits",
        )
    return {split: splits[split] for split in (*wanted, *optional)}


def warn_of_shared_stories(splits: Mapping[str, Sequence[Story]]) -> None:
    """Stories are the same if they differ only in case, punctuation or first names."""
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


def _find_file(folder: Path, split: str) -> Path | None:
    files = [x for x in sorted(folder.iterdir()) if split in _named_in(x) and _starts_stories(x)]
    names = ", ".join(file.name for file in files)
    require(len(files) < 2, f"{folder}: more than one file could be the {split} split: {names}")
    for file in files:
        require(len(_named_in(file)) == 1, f"{file}: its name says more than one split")
        second = pairs.second_file(file)
        require(second is None or second.exists(), f"{second}: no such file")
    return files[0] if files else None


def _starts_stories(file: Path) -> bool:
    """Of files that go together, only the first does."""
    if file.name.startswith((".", "~$")):
        return False
    if role := pairs.role_of(file):
        return role in ("post", "source", "wp_target")
    return suffix_of(file) in (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".txt")


def _named_in(file: Path) -> list[str]:
    words = set(re.split(r"[\W_]", file.name.lower()))
    return [split for split, aliases in _ALIASES.items() if aliases & words]


def _assign(story: Story) -> str:
    """90 / 5 / 5 by content, so a story keeps its split when the file is edited or reordered."""
    digest = hashlib.sha256(" ".join(story.sentences).encode()).digest()
    return {0: "val", 1: "test"}.get(int.from_bytes(digest[:8]) % 20, "train")
