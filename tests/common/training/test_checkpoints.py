from unittest.mock import Mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from etils import epath
from orbax.checkpoint import v1 as ocp

from common.base.errors import UserError
from common.training.checkpoints import Checkpoints, Snapshot


def state(step):
    weights = np.random.default_rng(step).normal(size=4096).astype(np.float32)
    return {"params": {"w": jnp.asarray(weights)}, "optimizer": {"count": jnp.int32(step)}}


def abstract():
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), state(0)
    )


def save(folder, losses):
    with Checkpoints(epath.Path(folder)) as checkpoints:
        for step, loss in losses.items():
            checkpoints.save(Snapshot.of(step, state(step), loss))


def steps_found(folder):
    """Of the latest state and of the best parameters."""
    with Checkpoints(epath.Path(folder)) as checkpoints:
        step, latest = checkpoints.latest(abstract())
        best = checkpoints.best_params(abstract()["params"])[1]["w"]
    assert (latest["params"]["w"] == state(step)["params"]["w"]).all()
    return step, next(n for n in range(9) if (best == state(n)["params"]["w"]).all())


def test_the_best_and_the_latest_two_are_kept_across_a_restart(tmp_path):
    save(tmp_path, {1: 3.0, 2: 1.0, 3: 2.0})
    save(tmp_path, {4: 4.0, 5: None})
    assert steps_found(tmp_path) == (5, 2)
    assert sorted(path.name for path in tmp_path.iterdir() if path.name.isdigit()) == [
        "2",
        "4",
        "5",
    ]


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("**/*", lambda file: file.write_bytes(b"")),
        ("**/*", lambda file: file.unlink()),
        ("_CHECKPOINT_METADATA", lambda file: file.write_text("{")),
        ("metrics/*", lambda file: file.unlink()),
        ("optimizer/**/d/*", lambda file: file.unlink()),
        ("params/**/d/*", lambda file: file.stat().st_size > 9000 and flip(file)),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, caplog, pattern, damage):
    save(tmp_path / "stage", {1: 2.0, 2: 1.0})
    for file in [path for path in (tmp_path / "stage/2").glob(pattern) if path.is_file()]:
        damage(file)
    assert steps_found(tmp_path / "stage") == (1, 1)
    assert "stage/2 is damaged" in caplog.text and list(tmp_path.glob("damaged/stage-2-*"))
    save(tmp_path / "stage", {2: 1.0})
    assert steps_found(tmp_path / "stage") == (2, 2)


def test_nothing_is_moved_when_the_fault_may_not_be_the_files(tmp_path, monkeypatch):
    save(tmp_path, {1: 2.0, 2: 1.0})
    for error, expected in ((PermissionError(13, "No"), PermissionError), (KeyError(), UserError)):
        monkeypatch.setattr(
            ocp.training.Checkpointer, "load_checkpointables", Mock(side_effect=error)
        )
        with pytest.raises(expected):
            steps_found(tmp_path)
    monkeypatch.undo()
    assert steps_found(tmp_path) == (2, 2)


def test_a_state_that_is_not_finite_is_not_saved(tmp_path):
    save(tmp_path, {1: 1.0})
    with Checkpoints(epath.Path(tmp_path)) as checkpoints, pytest.raises(UserError, match="finite"):
        checkpoints.save(
            Snapshot.of(2, {**state(2), "optimizer": {"count": jnp.float32(jnp.inf)}}, 0.5)
        )
    assert steps_found(tmp_path) == (1, 1)
