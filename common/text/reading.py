"""The two settings that say how to read a file."""

import shlex
from dataclasses import dataclass

from common.base.errors import require, require_choice

STORY_ROLES = "context", "text", "continuation", "ending", "events", "choices", "answer"
ROLES = *STORY_ROLES, "prediction", "reference", "against"
UNITS = "line", "paragraph", "section", "file"


@dataclass(frozen=True)
class Reading:
    fields: str | None = None
    """`ROLE=NAME,...`: the columns or keys to read, where they lack the usual names."""
    layout: str | None = None
    """`UNIT[:SEPARATOR]`: what makes a story in a plain file, and what lies between its parts."""
    prefix: str = "--"
    """How the user spells these settings, for messages."""

    def __post_init__(self) -> None:
        for role in self.named:
            require_choice(f"a role in {self.prefix}fields", role, ROLES)
        require_choice(f"{self.prefix}layout", self.unit or UNITS[0], UNITS)

    @property
    def named(self) -> dict[str, str]:
        """Each role's fields, joined by plus signs. An empty text leaves the role out."""
        named: dict[str, str] = {}
        for pair in filter(None, (self.fields or "").split(",")):
            require("=" in pair, f"{self.prefix}fields takes ROLE=NAME,..., not {pair!r}")
            role, name = map(str.strip, pair.split("=", 1))
            named[role] = f"{named[role]}+{name}" if role in named else name
        return named

    @property
    def unit(self) -> str:
        return (self.layout or "").partition(":")[0]

    @property
    def separator(self) -> str:
        return (self.layout or "").partition(":")[2]

    def flag(self, setting: str, value: str) -> str:
        """Returns a setting as the user would type it."""
        return f"{self.prefix}{setting} {shlex.quote(value)}"


AS_USUAL = Reading()
