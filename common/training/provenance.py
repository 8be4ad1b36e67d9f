"""Records which code a run was started and resumed with, and warns if the model's has changed."""

import contextlib
import hashlib
import importlib.metadata
import inspect
import json
import logging
import platform
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from etils import epath

from common.base.storage import write_json
from common.nn.model import Model

log = logging.getLogger("storygen")

_PACKAGE_ROOT = Path(__file__).parents[2]
_LIBRARIES = """jax jaxlib jax-cuda12-plugin jax-cuda13-plugin libtpu flax optax jraph numpy scipy
    orbax-checkpoint grain tensorflow-datasets tokenizers safetensors spacy nltk""".split()


def record_provenance(file: epath.Path, model: type[Model], is_resumed: bool) -> None:
    """Adds this start to the file's `starts`, unless it has the code of the one before."""
    now, starts = provenance(model), list[dict[str, Any]]()
    if is_resumed and file.exists():
        try:
            starts = json.loads(file.read_text())["starts"]
            before, source = dict(starts[-1]["source"]), now["source"]
        except (ValueError, LookupError, TypeError):
            log.warning("%s: is damaged, so the model's source cannot be compared", file)
            starts = []
        else:
            if all(starts[-1].get(key) == value for key, value in now.items()):
                return
            if changed := sorted({name for name, _ in before.items() ^ source.items()}):
                log.warning(
                    "The model's source has changed since this run last trained: %s. It goes on "
                    "with the new code; to train with that alone, choose another --workdir",
                    ", ".join(changed),
                )
    time = datetime.now(UTC).isoformat(timespec="seconds")
    write_json(file, {"starts": [*starts, {"time": time, **now}]})


def provenance(model: type[Model]) -> dict[str, Any]:
    """Returns the versions, the Git commits, and a hash of each source file of the model."""
    versions = {}
    for name in ("storygen-jax", *_LIBRARIES):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    # An installed package may lie inside a repository that is not its own.
    is_checkout = (_PACKAGE_ROOT / ".git").exists()
    return {
        "version": versions.pop("storygen-jax", None),
        "git": git_state(_PACKAGE_ROOT) if is_checkout else None,
        "working_folder_git": git_state(Path()),
        "python": platform.python_version(),
        "libraries": versions,
        "source": source_hashes(model),
    }


def git_state(folder: Path) -> dict[str, Any] | None:
    """Returns the commit and whether tracked files differ from it, or None if Git cannot tell."""

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", *words]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=30)
        return done.stdout.decode(errors="replace").strip()

    try:
        changes = git("status", "--porcelain", "--untracked-files=no")
        return {"commit": git("rev-parse", "HEAD"), "dirty": bool(changes)}
    except (OSError, subprocess.SubprocessError):
        return None


def source_hashes(model: type[Model]) -> dict[str, str]:
    """Returns a hash of the modules of the class and its bases, and of the neighbours they use."""
    waiting = [base.__module__ for base in model.__mro__ if issubclass(base, Model)]
    folders = [file.parent for file in map(_file_of, waiting) if file]

    def is_near(file: Path) -> bool:
        below = (file.relative_to(x) for x in folders if file.is_relative_to(x))
        return any("site-packages" not in path.parts for path in below)

    hashes, seen = {}, set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if (file := _file_of(name)) and is_near(file):
            hashes[name] = hashlib.sha256(file.read_bytes()).hexdigest()
            for used in vars(sys.modules[name]).values():
                if inspect.ismodule(used):
                    waiting.append(used.__name__)
                elif callable(used):
                    waiting.append(getattr(used, "__module__", ""))
    return dict(sorted(hashes.items()))


def _file_of(module: str) -> Path | None:
    """Returns None for a module without a source file, such as a notebook's."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).resolve() if file and Path(file).is_file() else None
