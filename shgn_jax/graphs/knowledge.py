"""ConceptNet as a memory-mapped index of each concept's neighbours, and of its triples."""

import array
import bisect
import functools
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from etils import epath
from jaxtyping import Int

from common import bundled
from common.base.cache import cached_folder, fingerprint, fingerprint_files
from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed
from common.base.paths import is_remote
from common.base.storage import write_whole
from common.data.download import download, is_whole_gzip
from shgn_jax.graphs.triples import Edge, read_edges

URL = "https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz"
OFFICIAL = "download"
"""In a list of paths, this stands for the dump at `URL`."""

_ADVICE = "If you have a copy, pass --config.data.conceptnet=FILE (to `graph`, --conceptnet FILE)."
_VERSION = 3  # If look-ups then give other answers, raise that of the prepared examples too.
_ARRAYS = "text.npy", "text_offsets.npy", "neighbours.npy", "neighbour_offsets.npy"
_TRIPLE_ARRAYS = "relation_names.npy", "relations.npy", "tails.npy", "triple_offsets.npy"


class Knowledge:
    """Concepts are numbered in alphabetical order.

    `neighbours` ignores an edge's direction and relation. `triples` has both, but only in an index
    that was built here: `save` keeps just the neighbours, which are all that a story's graph reads.
    """

    def __init__(self, folder: epath.PathLike, is_checked: bool = False) -> None:
        self.folder = epath.Path(folder)
        self._text, self._text_offsets, self._neighbours, self._offsets = (
            _open_array(self.folder / name) for name in _ARRAYS
        )
        is_sound = is_checked or self._is_consistent()
        require(is_sound, f"{folder}: damaged: its arrays do not fit one another")
        self.neighbours = functools.lru_cache(1 << 16)(self._look_up)

    @classmethod
    def index(cls, paths: str | None) -> "Knowledge":
        """Indexes files and folders, separated by commas, once. None is the official dump."""
        has_official, files = _sources(paths)

        def build(folder: Path) -> None:
            dumps = [folder / "conceptnet.csv.gz"] * has_official
            for dump in dumps:
                download(URL, dump, is_whole_gzip, _ADVICE)
            write_index((edge for file in dumps + files for edge in read_edges(file)), folder)
            for dump in dumps:
                dump.unlink()

        key = [_VERSION, fingerprint_sources(paths)]
        return cls(cached_folder("conceptnet", key, build, exclusive=True))

    def save(self, folder: epath.Path) -> Sequence[str]:
        """Returns the names of the files that it wrote."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in _ARRAYS:
            # Whole, since whoever is using the run's checkpoints has the old file mapped.
            write_whole(folder / name, (self.folder / name).read_bytes())
        return _ARRAYS

    def __reduce__(self) -> tuple[type["Knowledge"], tuple[str, bool]]:
        """A worker maps the files again for each task, perhaps from another working folder."""
        folder = str(self.folder)
        return Knowledge, (folder if is_remote(folder) else os.path.abspath(folder), True)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, concept: int) -> str:
        start, end = self._text_offsets[concept : concept + 2]
        return self._text[start:end].tobytes().decode()

    def degrees(self, concepts: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
        return self._offsets[concepts + 1] - self._offsets[concepts]

    def triples(self, term: str) -> list[tuple[str, str]]:
        """Returns the relation and the tail of each triple whose head is `term`."""
        names, relations, tails, offsets = self._triples
        own = self._span(term, offsets)
        return [(str(names[r]), self[t]) for r, t in zip(relations[own], tails[own], strict=True)]

    @functools.cached_property
    def _triples(self) -> list[np.ndarray]:
        return [_open_array(self.folder / name) for name in _TRIPLE_ARRAYS]

    def _is_consistent(self) -> bool:
        """For models that were exported without checksums: no look-up can then fail."""
        for offsets, values in (self._text_offsets, self._text), (self._offsets, self._neighbours):
            if offsets[0] or offsets[-1] != len(values) or (np.diff(offsets) < 0).any():
                return False
        try:
            self._text.tobytes().decode()
        except UnicodeDecodeError:
            return False
        in_range = (self._neighbours >= 0) & (self._neighbours < len(self))
        return len(self._text_offsets) == len(self._offsets) and bool(in_range.all())

    def _look_up(self, term: str) -> Int[np.ndarray, " neighbours"]:
        return self._neighbours[self._span(term, self._offsets)]

    def _span(self, term: str, offsets: Int[np.ndarray, " concepts+1"]) -> slice:
        concept = bisect.bisect_left(self, term)
        if concept == len(self) or self[concept] != term:
            return slice(0)
        return slice(offsets[concept], offsets[concept + 1])


def write_index(edges: Iterable[Edge], folder: Path) -> None:
    """Holds each distinct term once and twelve bytes an edge, and never the file."""
    numbers: dict[str, int] = {}
    names: dict[str, int] = {}
    ends, relations = array.array("i"), array.array("i")
    for head, relation, tail in edges:
        if head != tail:
            relations.append(names.setdefault(relation, len(names)))
            ends.append(numbers.setdefault(head, len(numbers)))
            ends.append(numbers.setdefault(tail, len(numbers)))
    terms, count = sorted(numbers), len(numbers)
    ranks = np.empty(count, np.int64)
    ranks[np.fromiter(map(numbers.pop, terms), np.int64, count)] = np.arange(count)
    heads, tails = ranks[np.frombuffer(ends, np.int32)].reshape(-1, 2).T
    _write_triples(heads, np.frombuffer(relations, np.int32), tails, list(names), count, folder)
    pairs = np.concatenate([heads * count + tails, tails * count + heads])
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    arrays: tuple[np.ndarray, ...] = (
        np.frombuffer("".join(terms).encode(), np.uint8),
        np.cumsum([0, *(len(term.encode()) for term in terms)]),
        (pairs % max(count, 1)).astype(np.int32),
        np.searchsorted(pairs, np.arange(count + 1) * count),
    )
    for name, values in zip(_ARRAYS, arrays, strict=True):
        np.save(folder / name, values)


def _write_triples(
    heads: Int[np.ndarray, " edges"],
    relations: Int[np.ndarray, " edges"],
    tails: Int[np.ndarray, " edges"],
    names: list[str],
    concepts: int,
    folder: Path,
) -> None:
    """Writes each distinct triple once, in the order of their heads and then of their tails."""
    order = np.lexsort((relations, tails, heads))
    is_new = np.zeros(len(order), bool)
    for column in (heads, relations, tails):
        is_new |= np.diff(column[order], prepend=-1) != 0
    order = order[is_new]
    offsets = np.searchsorted(heads[order], np.arange(concepts + 1))
    arrays: list[np.ndarray] = [
        np.array(names, str),
        relations[order],
        tails[order].astype(np.int32),
        offsets,
    ]
    for name, values in zip(_TRIPLE_ARRAYS, arrays, strict=True):
        np.save(folder / name, values)


def fingerprint_sources(paths: str | None) -> str:
    has_official, files = _sources(paths)
    return fingerprint([has_official and URL, fingerprint_files(files)])


def _sources(paths: str | None) -> tuple[bool, list[Path]]:
    names = [name.strip() for name in (OFFICIAL if paths is None else paths).split(",")]
    return OFFICIAL in names, [file for name in names if name != OFFICIAL for file in _files(name)]


def _files(name: str) -> list[Path]:
    require(name, "a ConceptNet path is empty")
    path = bundled.resolve(name)
    require(path.exists(), f"{path}: no such file or folder")
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    require(files, f"{path}: holds no files")
    require_unclaimed(*files)
    return files


def _open_array(file: epath.Path) -> np.ndarray:
    require_unclaimed(file)
    try:
        if is_remote(file):
            return np.load(io.BytesIO(file.read_bytes()))
        return np.asarray(np.load(file, mmap_mode="r"))
    except Exception as error:  # NumPy parses the header as Python, with errors of any type.
        raise UserError(f"{file}: missing or damaged: {error}") from None
