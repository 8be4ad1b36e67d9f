"""Downloads WritingPrompts, and cuts it to the EtriCA paper's sizes."""

import itertools
import logging
import shutil
import tarfile
from pathlib import Path

from common.base.cache import cached_folder, fingerprint_files
from common.base.errors import require
from common.data.corpus import OWN_STORIES_ADVICE
from common.data.download import download, is_whole_gzip
from common.text.files import read_lines

log = logging.getLogger("storygen")

URL = "https://dl.fbaipublicfiles.com/fairseq/data/writingPrompts.tar.gz"
SIZES = {"train": 26758, "val": 2000, "test": 2000}
# The paper takes all its stories from the original validation and test sets.
_FILES = "valid.wp_target", "test.wp_target"


def paper_split(path: Path | None) -> Path:
    """Returns the paper's split of the download, or of its copy at `path`; or any other `path`."""
    files = [(path or _download()) / name for name in _FILES]
    if path and not all(file.is_file() for file in files):
        return path
    lines, total = [line for file in files for line in read_lines(file)], sum(SIZES.values())
    if path and len(lines) != total:
        return path
    require(len(lines) == total, f"{URL}: has {len(lines)} stories to cut from, not {total}")

    def cut(folder: Path) -> None:
        rest = iter(lines)
        for split, size in SIZES.items():
            text = "".join(f"{line}\n" for line in itertools.islice(rest, size))
            (folder / f"{split}.wp_target").write_text(text, encoding="utf-8")

    log.info("As in the paper, all three splits are cut from %s", " and ".join(_FILES))
    return cached_folder("downloads", [fingerprint_files(files), SIZES], cut, exclusive=True)


def _download() -> Path:
    def fetch(folder: Path) -> None:
        archive = folder / "archive.tar.gz"
        download(URL, archive, is_whole_gzip, OWN_STORIES_ADVICE)
        with tarfile.open(archive, "r|gz") as members:
            for member in members:
                # Only the content is taken, so no name in the archive chooses where it goes.
                name = member.name.rpartition("/")[2]
                if name in _FILES and member.isfile() and (content := members.extractfile(member)):
                    with (folder / name).open("wb") as file:
                        shutil.copyfileobj(content, file)
        archive.unlink()
        for name in _FILES:
            require((folder / name).exists(), f"{URL}: holds no {name}. {OWN_STORIES_ADVICE}")

    return cached_folder("downloads", URL, fetch, exclusive=True)
