"""Finds the train, val and test stories of a folder or of a single file."""

import hashlib
import re
from pathlib import Path

from common.errors import require, require_choice
from common.text.readers import PAIRS, SUFFIXES, partner, read_stories
from common.text.story import Story

_ALIASES = {
    "train": {"train", "training"},
    "val": {"val", "valid", "validation", "dev"},
    "test": {"test"},
}
SPLITS = tuple(_ALIASES)


def read_split(path: Path, split: str) -> list[Story]:
    require_choice("the split", split, SPLITS)
    require(path.exists(), f"{path}: no such file or folder")
    if path.is_dir():
        return read_stories(_find_file(path, split))
    stories = [story for story in read_stories(path) if _assign(story) == split]
    require(stories, f"{path}: too few stories for a {split} split; give a folder of splits")
    return stories


def _find_file(folder: Path, split: str) -> Path:
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in SUFFIXES and file.name[0] != "." and split in _named_in(file)
    ]
    require(files, f"{folder}: no {split} split; expected a file such as {split}.tsv")
    names = ", ".join(file.name for file in files)
    require(len(files) == 1, f"{folder}: more than one file could be the {split} split: {names}")
    require(len(_named_in(files[0])) == 1, f"{files[0]}: its name says more than one split")
    if files[0].suffix in PAIRS:
        require(partner(files[0]).exists(), f"{partner(files[0])}: no such file")
    return files[0]


def _named_in(file: Path) -> list[str]:
    words = set(re.split(r"[\W_]", file.stem.lower()))
    return [split for split, aliases in _ALIASES.items() if aliases & words]


def _assign(story: Story) -> str:
    """90 / 5 / 5 by content, so a story keeps its split when the file is edited or reordered."""
    digest = hashlib.sha256(" ".join(story.sentences).encode()).digest()
    return {0: "val", 1: "test"}.get(int.from_bytes(digest[:8]) % 20, "train")
