"""A command's output files: tried before the work, never one of its inputs, and never lost."""

import contextlib
import itertools
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path

from common.base.errors import UserError, require

File = str | os.PathLike[str]

_CLAIMED: ContextVar[tuple[Path, ...]] = ContextVar("claimed outputs", default=())


@contextlib.contextmanager
def claimed(*outputs: File | None) -> Iterator[None]:
    """Refuses files that cannot be written, and within the block refuses to read them.

    Only the readers know every input: a folder's splits, a file's companions, a model's parts.
    """
    files = tuple(Path(output) for output in outputs if output)
    for file in files:
        _require_writable(file)
    for one, other in itertools.combinations(files, 2):
        is_new_twice = not one.exists() and one.resolve() == other.resolve()
        require(
            not (is_new_twice or _is_same_file(one, other)),
            f"{one} and {other} are the same file; give each output its own",
        )
    token = _CLAIMED.set(files)
    try:
        yield
    finally:
        _CLAIMED.reset(token)


def require_unclaimed(*inputs: File) -> None:
    """Refuses inputs that are also outputs. Every reader calls it before opening its files."""
    for output, file in itertools.product(_CLAIMED.get(), inputs):
        require(
            not _is_same_file(output, file),
            f"writing {output} would overwrite the input {file}; choose another name",
        )


def free_folder(output: File) -> Path:
    """Returns the path of a folder that is new or empty, and can be written. It creates nothing."""
    require("://" not in os.fspath(output), f"{output}: name a folder on a disk")
    folder = Path(output).expanduser()
    try:
        is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
        require(is_free, f"{output}: exists already; name a new or empty folder")
        nearest = next(x for x in (folder, *folder.parents) if x.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None
    return folder


def write_lines(lines: Iterable[str], output: Path | None = None) -> None:
    """Writes the lines to `output`, or to standard output if that is None."""
    text = "".join(f"{line}\n" for line in lines)
    if output:
        write_files({output: text})
    else:
        sys.stdout.write(text)


def write_files(texts: Mapping[Path, str], instead: str | None = None) -> None:
    """Writes each text to its file. On failure, prints `instead` or the lost texts, and raises."""
    failures = {}
    for file, text in texts.items():
        try:
            file.write_text(text, encoding="utf-8")
        except BrokenPipeError:
            raise
        except OSError as error:
            failures[file] = error.strerror
    if failures:
        sys.stdout.write(instead or "".join(texts[file] for file in failures))
        causes = "; ".join(f"cannot write {file}: {cause}" for file, cause in failures.items())
        raise UserError(f"{causes}. The result is on standard output instead")


def _require_writable(file: Path) -> None:
    """Tries it, since permissions do not tell of read-only disks, quotas or names too long."""
    try:
        is_file = file.parent.is_dir() and not file.is_dir()
        require(is_file, f"cannot write {file}: not a file in an existing folder")
        if file.is_file():
            file.open("a").close()
        elif not file.exists():  # A pipe or a device is left alone: opening it is an event.
            trial = file.resolve()
            trial.touch()
            trial.unlink(missing_ok=True)  # Another host may be trying too.
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}") from None


def _is_same_file(output: Path, other: File) -> bool:
    return output.is_file() and os.path.exists(other) and os.path.samefile(output, other)
