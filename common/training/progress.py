"""One progress bar for all the stages of a run."""

import contextlib
from typing import Self

from tqdm.auto import tqdm

from common.base.hosts import is_first_host


class Progress:
    """The time left comes from the mean pace so far, and so allows for validating and saving."""

    def __init__(self, total: int) -> None:
        self._total, self._bar = total, tqdm(disable=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._bar.close()

    def start_stage(self, name: str, done: int) -> None:
        """Shows the stage, with `done` steps of the run behind it."""
        self._stage, self._is_first_step = name, True
        if self._bar.disable:
            if is_first_host():
                self._bar = tqdm(None, name, self._total, initial=done, unit="step", smoothing=0)
            return
        self._bar.initial += done - self._bar.n  # Steps that an early stop left out took no time.
        self._bar.n = self._bar.last_print_n = done
        self._bar.set_description_str(name)

    def advance(self, note: str) -> None:
        if self._is_first_step:  # It has waited for the compiler, which the others will not.
            self._is_first_step = False
            self._bar.unpause()
        self._bar.set_postfix_str(note, refresh=False)
        with contextlib.suppress(BrokenPipeError):  # Ctrl-C also ends a `tee`; the save must go on.
            self._bar.update()

    def show_validation(self, loss: float) -> None:
        self._bar.set_description_str(f"{self._stage} (val_loss {loss:.3f})")
