"""Ends a stage whose validation loss has stopped falling."""

from dataclasses import dataclass


@dataclass
class Patience:
    """It counts from the best step, which the checkpoints know, so resuming changes nothing."""

    validations: int | None
    """The stage ends after this many in a row that are worse than its best; with None, never."""
    steps_between: int
    best_step: int | None
    best_loss: float

    def record(self, step: int, val_loss: float) -> None:
        if val_loss <= self.best_loss:  # Of equal losses, the later is the best checkpoint too.
            self.best_step, self.best_loss = step, val_loss

    def has_run_out(self, step: int) -> bool:
        if self.validations is None or self.best_step is None:
            return False
        return step - self.best_step >= self.validations * self.steps_between
