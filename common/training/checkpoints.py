"""A stage's checkpoints: the latest, and the one with the lowest validation loss."""

from typing import Any, Self

from etils import epath
from orbax.checkpoint import v1 as ocp

from common.nn.params import Params
from common.training.step import State


def _val_loss(metrics: Any) -> float:
    return metrics["val_loss"]


class Checkpoints:
    def __init__(self, folder: epath.Path) -> None:
        policies: Any = ocp.training.preservation_policies
        keep = [policies.LatestN(1), policies.BestN(get_metric_fn=_val_loss, reverse=True, n=1)]
        self._checkpointer = ocp.training.Checkpointer(
            folder,
            preservation_policy=policies.AnyPreservationPolicy(keep),
            cleanup_tmp_directories=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._checkpointer.wait()
        self._checkpointer.close()

    @property
    def latest_step(self) -> int | None:
        latest = self._checkpointer.latest
        return None if latest is None else latest.step

    def save(self, step: int, state: State, val_loss: float) -> None:
        """Returns once the state is copied; the files are written in the background."""
        # Without `force`, Orbax skips a save while the one before is still being written.
        # It also adds the metrics to the dictionary that it is given, hence the copy.
        self._checkpointer.save_checkpointables_async(
            step, dict(state), force=True, metrics={"val_loss": val_loss}
        )

    def latest(self, abstract: State) -> State:
        return self._checkpointer.load_checkpointables(self.latest_step, abstract)

    def best_params(self, abstract: Params) -> Params:
        self._checkpointer.wait()
        best = min(self._checkpointer.checkpoints, key=lambda saved: _val_loss(saved.metrics))
        return self._checkpointer.load_checkpointables(best.step, {"params": abstract})["params"]
