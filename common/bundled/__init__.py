"""Files that ship with the package. A setting names one with a leading `@`, as in `@sample`."""

from pathlib import Path

FOLDER = Path(__file__).parent


def is_bundled(name: str) -> bool:
    return name.startswith("@")


def resolve(name: str) -> Path:
    """The path that a setting names."""
    return FOLDER / name[1:] if is_bundled(name) else Path(name).expanduser()
