"""A story, as every reader returns it, and the splits that stories come in."""

from dataclasses import dataclass

SPLITS = "train", "val", "test"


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
