"""A story, as every reader returns it, and the splits that stories come in."""

import re
from dataclasses import dataclass

SPLITS = "train", "val", "test"
CONTROL = re.compile("[\0-\x08\x0e-\x1f\ud800-\udfff]")
"""Matches what no story holds, and what makes a file binary."""


@dataclass(frozen=True)
class Story:
    sentences: tuple[str, ...]
    origin: str
    """Where it came from, as `file:line`, for messages."""
    plan: tuple[str, ...] | None = None
    """The events that follow the first sentence, where they were given."""
    ending_marked: bool = False
    """Whether the layout says that the last sentence is the ending."""
    wrong_ending: str | None = None
    """Story Cloze's other ending."""
