"""Downloads ROCStories, and cuts it as each paper does."""

import functools
import hashlib
from pathlib import Path

from common.base.cache import cached_folder
from common.data.corpus import OWN_STORIES_ADVICE
from common.data.download import download
from common.text.readers import read_stories

COMMIT = "bc7e7be18ab1b4adce735eb88a17cf7840bd411f"
URL = f"https://raw.githubusercontent.com/JianGuanTHU/StoryEndGen/{COMMIT}/data"
GIT_BLOBS = {
    "train.post": "36916c07222e8cce80b3f8c615d5085a072ef4d7",
    "train.response": "bb4f7f881d1d2560dffb132d2016347b3187e38d",
    "val.post": "3a7f0e012ca0aad5524ddd7e0915d538ef033769",
    "val.response": "f8a81994695112157be5f3960739874a2e81fa3d",
    "test.post": "deb043ee4ababad9ba1b484aef158b7e8cb12d09",
    "test.response": "a1be843072deabdcdd0ff9c68c32bbfb4dca300b",
}
ETRICA_VAL, ETRICA_TEST = 4908, 4909


def git_blob_hash(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def shgn_split(path: Path | None = None) -> Path:
    """Returns `path`, or else a folder with the files of Guan et al. (2019), as they are."""

    def has_hash(expected: str, file: Path) -> bool:
        return git_blob_hash(file.read_bytes()) == expected

    def fetch(folder: Path) -> None:
        for name, expected in GIT_BLOBS.items():
            is_intact = functools.partial(has_hash, expected)
            download(f"{URL}/{name}", folder / name, is_intact, OWN_STORIES_ADVICE)

    return path or cached_folder("downloads", GIT_BLOBS, fetch, exclusive=True)


def etrica_split(path: Path | None = None) -> Path:
    """Returns `path`, or else HINT's split, in which the last stories are val and then test."""

    def cut(folder: Path) -> None:
        files = [shgn_split() / f"{split}.post" for split in ("train", "test", "val")]
        lines = ["\t".join(story.sentences) + "\n" for f in files for story in read_stories(f)]
        val, test = -ETRICA_VAL - ETRICA_TEST, -ETRICA_TEST
        splits = {"train": lines[:val], "val": lines[val:test], "test": lines[test:]}
        for split, part in splits.items():
            (folder / f"{split}.tsv").write_text("".join(part), encoding="utf-8")

    key = [GIT_BLOBS, ETRICA_VAL, ETRICA_TEST]
    return path or cached_folder("downloads", key, cut, exclusive=True)
