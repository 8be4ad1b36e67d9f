"""Running a trained model over many stories, and the commands that do."""

DEFAULT_BATCH_SIZE = 256
"""Stories on each device."""
