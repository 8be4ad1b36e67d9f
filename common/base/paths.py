"""Folders on a disk or in a bucket, in the form that Orbax and TFDS can work with."""

import functools
import os
import re
import tempfile
from pathlib import Path

import fsspec
from etils import epath

from common.base.errors import require

# Where TensorFlow is installed, as on Colab, epath would import it to reach buckets.
os.environ.setdefault("EPATH_USE_TF", "0")
# gcsfs would remember a folder's listing for ever, while other hosts and TensorStore write there.
fsspec.config.conf.setdefault("gcs", {}).setdefault("cache_timeout", 0)

_SPECIAL = re.compile(r"[\[\]*?{}@#%|\\]")


def is_remote(path: str | os.PathLike[str]) -> bool:
    return "://" in os.fspath(path)


def has_special_characters(path: str | os.PathLike[str]) -> bool:
    """Returns whether a library could read the path as a pattern, a template or a URL."""
    return bool(_SPECIAL.search(os.fspath(path)))


def plain_path(folder: str | os.PathLike[str]) -> epath.Path:
    """Returns the folder, or a link to it if its name has special characters, as `[v2]` does."""
    if not has_special_characters(folder):
        return epath.Path(folder)
    require(
        not is_remote(folder),
        f"{folder}: a path in a bucket cannot hold any of []*?{{}}@#%|\\. Choose another, "
        "and move there whatever this one holds",
    )
    return epath.Path(_link_to(os.path.abspath(folder)))


@functools.cache
def _link_to(folder: str) -> Path:
    link = Path(tempfile.mkdtemp(dir=_links().name), "link")
    require(not has_special_characters(link), f"{link}: set TMPDIR to a folder with a plain name")
    link.symlink_to(folder)
    return link


@functools.cache
def _links() -> tempfile.TemporaryDirectory[str]:
    """Returns the folder of the links. It is removed at exit, which leaves their targets alone."""
    return tempfile.TemporaryDirectory(prefix="storygen-")
