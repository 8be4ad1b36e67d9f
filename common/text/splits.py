"""Finds the train, val and test stories of a folder or of a single file."""

import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from common.base.errors import require, require_choice
from common.text.files import STANDARD_INPUT, name_of, read_lines, suffix_of
from common.text.layouts import pairs
from common.text.layouts.arrow import ARROW_SUFFIXES
from common.text.readers import JSON_SUFFIXES, read_stories
from common.text.reading import AS_USUAL, Reading
from common.text.story import SPLITS, Story
from common.text.table import listed

log = logging.getLogger("storygen")

_SPLIT_OF = dict(train="train", training="train", test="test")
_SPLIT_OF |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")
_SUFFIXES = *JSON_SUFFIXES, *ARROW_SUFFIXES, ".csv", ".tsv", ".txt"
_NOT_STORIES = re.compile(r"(?i)\.|~\$|(readme|licen[cs]e)\b|cache-|(state|dataset_\w+)\.json")
_SHARD = re.compile(r"[-_.]\d+-of-(\d+)[-\w]*")


def read_input(path: Path, split: str | None = None, reading: Reading = AS_USUAL) -> list[Story]:
    """Returns one split, or else every story of the file or folder."""
    if not (split or holds_splits(path, reading)):
        return _read(path, reading)
    splits = read_splits(path, [split] if split else [], [] if split else SPLITS, reading)
    return [story for stories in splits.values() for story in stories]


def read_splits(
    path: Path, wanted: Sequence[str], optional: Sequence[str] = (), reading: Reading = AS_USUAL
) -> dict[str, list[Story]]:
    """Returns the `wanted` splits, and those of the `optional` ones that exist."""
    for split in wanted:
        require_choice("the split", split, SPLITS)
    require(path == STANDARD_INPUT or path.exists(), f"{path}: no such file or folder")
    if holds_splits(path, reading):
        files = {split: _files_of(path, split) for split in (*wanted, *optional)}
        for split in wanted:
            require(files[split], f"{path}: no {split} split; expected a file such as {split}.tsv")
        if left := [x.name for x in files_in(path) if x.suffix == ".txt" and not _splits_in(x)]:
            log.warning("%s: skipped what names no split: %s", path, listed(left))
        return {split: _read(own[0], reading, own) for split, own in files.items() if own}
    splits: dict[str, list[Story]] = {split: [] for split in SPLITS}
    for story in _read(path, reading):
        # 90 / 5 / 5 by content, so a story keeps its split when the file is edited or reordered.
        digest = hashlib.sha256(" ".join(story.sentences).encode()).digest()
        splits[{0: "val", 1: "test"}.get(int.from_bytes(digest[:8]) % 20, "train")].append(story)
    for split in wanted:
        advice = "give a folder of splits"
        require(splits[split], f"{name_of(path)}: too few stories for a {split} split; {advice}")
    return {split: splits[split] for split in (*wanted, *optional)}


def holds_splits(path: Path, reading: Reading) -> bool:
    """Returns whether `path` is a folder of splits, and not one whose files are all one set."""
    files = files_in(path) if path.is_dir() else []
    named = [file for file in files if _splits_in(file)]
    texts = [x for x in named if suffix_of(x) == ".txt" and not pairs.role_of(x)]
    if not named or texts != named or any(x.stem.lower() in _SPLIT_OF for x in named):
        return bool(named)
    # "the driving test.txt" is a title, and one line is no split.
    are_short = len(named) < len(files) and not any(read_lines(x)[1:] for x in named)
    are_titles = all(" " in x.name and "val" not in _splits_in(x) for x in named)
    is_one_set = are_short or are_titles or len(files) > 4 * len(named)
    return reading.unit != "file" if reading.unit else not is_one_set


def files_in(folder: Path) -> list[Path]:
    """Returns the files that start stories and the folders named as splits, 9 before 10."""

    def counts(file: Path) -> bool:
        if role := pairs.role_of(file):
            return role in ("post", "source", "src", "wp_target")
        return file.name.lower() in _SPLIT_OF if file.is_dir() else suffix_of(file) in _SUFFIXES

    files = [x for x in folder.iterdir() if not _NOT_STORIES.match(x.name) and counts(x)]
    if not files:  # Hugging Face's hub keeps them in "data", or in a folder for the one subset.
        inner = [x for x in folder.iterdir() if x.is_dir() and not _NOT_STORIES.match(x.name)]
        inner = [x for x in inner if x.name == "data"] or inner
        return files_in(inner[0]) if len(inner) == 1 else []
    return sorted(files, key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(20), x.name))


def _read(path: Path, reading: Reading, shards: Sequence[Path] = ()) -> list[Story]:
    files = files_in(path) if path.is_dir() else shards
    is_one_set = len({suffix_of(x) for x in files}) == 1 or not path.is_dir()
    require(is_one_set, f"{path}: holds no split, such as train.tsv, and no files of one kind")
    if files and (shard := _SHARD.search(files[0].name)):
        count = int(shard[1])
        require(len(files) == count, f"{files[0]}: found {len(files)} of the {count} parts")
    if path.is_dir() and files[1:] and suffix_of(files[0]) == ".txt" and not reading.unit:
        reading = Reading(reading.fields, f"file:{reading.separator}", reading.prefix)
    return read_stories(path, reading, files)


def _files_of(folder: Path, split: str) -> list[Path]:
    found = [x for x in files_in(folder) if split in _splits_in(x)]
    found = [x for x in found if not x.is_dir()] or found
    # Parts count from 0. Other numbers may be years or versions.
    number = r"\d+" if found and re.search(r"[-_.]0+\.", found[0].name) else _SHARD.pattern
    is_one = len({re.sub(number, "", file.name) for file in found}) < 2
    names = ", ".join(file.name for file in found)
    require(is_one, f"{folder}: more than one file could be the {split} split: {names}")
    for file in found:
        require(len(_splits_in(file)) == 1, f"{file}: its name says more than one split")
        second = pairs.SECONDS.get(pairs.role_of(file) or "")
        other = pairs.partner(file, second) if second else file
        require(other.exists(), f"{other}: no such file")
    return found


def _splits_in(file: Path) -> list[str]:
    return sorted({_SPLIT_OF[x] for x in re.split(r"[\W_]", file.name.lower()) if x in _SPLIT_OF})
