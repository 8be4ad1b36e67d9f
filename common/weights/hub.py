"""Downloads from the model hub."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import huggingface_hub as hub  # Its parts load on first use.
from tqdm.auto import tqdm

from common.base.errors import UserError

_QUIET_SECONDS = 3


def names_a_repository(name: object) -> bool:
    """Returns whether it is `OWNER/NAME`, and not likely a mistyped path such as `runs/rock`."""
    match = isinstance(name, str) and re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", name)
    return bool(match and match[1] != "runs" and not os.path.exists(match[1]))


def fetch_folder(name: str, files: list[str] | None = None) -> Path:
    """Returns a local folder with those of `files` that the repository has, or with them all."""
    with _fetching(name):
        return Path(hub.snapshot_download(name, allow_patterns=files, tqdm_class=_SlowOnly))


def fetch_file(name: str, file: str) -> Path:
    """Returns a local copy of the file, and asks the hub only if its cache has none."""
    with _fetching(name):
        cached = hub.try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(name, file))


class _SlowOnly(tqdm):
    """A progress bar that stays away when everything is in the hub's cache already."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options.pop("name", None)
        super().__init__(*args, **{**options, "delay": _QUIET_SECONDS})

    def display(self, *args: Any, **options: Any) -> bool:
        return self.format_dict["elapsed"] > _QUIET_SECONDS and super().display(*args, **options)


@contextlib.contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's errors have no common base, and vary by version.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{name} is not a folder, and could not be fetched from the model hub: {reason}"
        ) from None
