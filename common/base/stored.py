"""What all stored files share: a run folder's names, format versions, and whole writes."""

import importlib.metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from common.base.errors import require

if TYPE_CHECKING:
    from etils import epath

RUN_SETTINGS, JOURNAL, MODEL, SCORES = "config.json", "metrics.jsonl", "model", "scores"


def stamp(format_version: int) -> dict[str, Any]:
    try:
        release = importlib.metadata.version("storygen-jax")
    except importlib.metadata.PackageNotFoundError:  # A checkout that was never installed.
        release = None
    return {"format_version": format_version, "written_by": release}


def require_format(file: object, version: object, newest: int) -> None:
    require(
        version in range(1, newest + 1),
        f"{file}: has format version {version}, but this release reads up to {newest}; "
        "upgrade storygen-jax",
    )


def write_whole(file: "Path | epath.Path", content: str | bytes) -> None:
    """A kill or a full disk leaves the file as it was."""
    draft = file.with_name(f"{file.name}.unfinished")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(file)
