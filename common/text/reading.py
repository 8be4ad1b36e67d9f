"""The two settings that say how to read a file."""

import shlex

from common.base.errors import UserError, require, require_choice

STORY_ROLES = "context", "text", "continuation", "ending", "events", "choices", "answer"
ROLES = *STORY_ROLES, "prediction", "reference", "against"
UNITS = "line", "paragraph", "section", "file"


class Reading:
    """Holds `ROLE=NAME,...` and `UNIT[:SEPARATOR]`, and the `prefix` that the user sets them by."""

    def __init__(self, fields: str | None = None, layout: str | None = None, prefix: str = "--"):
        self.fields, self.layout, self.prefix = fields, layout, prefix
        self.unit, _, self.separator = (layout or "").partition(":")
        require_choice(f"{prefix}layout", self.unit or "line", UNITS)
        self.named: dict[str, str] = {}
        for pair in filter(None, (fields or "").split(",")):
            require("=" in pair, f"{prefix}fields takes ROLE=NAME,..., not {pair!r}")
            role, name = map(str.strip, pair.split("=", 1))
            require_choice(f"a role in {prefix}fields", role, ROLES)
            self.named[role] = f"{self.named[role]}+{name}" if role in self.named else name

    def ask(self, doubt: str, setting: str, *values: str) -> UserError:
        """Returns the error that shows the flag for each plausible reading."""
        flags = (f"{self.prefix}{setting} {shlex.quote(value)}" for value in values[:6])
        return UserError(f"{doubt}; pass {' or '.join(flags)}")


AS_USUAL = Reading()
