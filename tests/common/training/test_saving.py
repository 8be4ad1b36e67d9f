"""When the state is saved, on a clock that the tests move."""

import threading
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import pytest
from etils import epath

from common.base.config import load_config
from common.base.sharding import Placement
from common.training.checkpoints import Checkpoints
from common.training.saving import Saver
from common.training.stopwatch import PARTS, Stopwatch
from etrica_jax.train import train


@pytest.fixture
def clock(monkeypatch):
    """A state of the tests' size, 40 bytes, may be saved once in 10 seconds."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("common.training.saving.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr("common.training.saving._BYTES_PER_SECOND", 4)
    return clock


def state(step):
    return {"params": {"w": jnp.full(9, float(step))}, "optimizer": {"count": jnp.int32(step)}}


def run(folder, clock, seconds_a_step, losses, finish=True):
    """Returns the best step's weight, if the stage is finished."""
    with Saver(minutes=1) as saver:
        saver.open_stage(epath.Path(folder))
        for step, loss in losses.items():
            clock.now, own = clock.now + seconds_a_step, state(step)
            is_last = finish and step == max(losses)
            if is_last or saver.is_due(own, loss is not None):
                saver.save(step, own, loss, is_last)
            elif loss is not None:
                saver.keep_if_best(step, own, loss)
            if not is_last:
                own["params"]["w"].delete()  # As the next step does.
                saver.wait()
        if finish:
            step, params = saver.best_params(state(0)["params"], Placement())
            assert params["w"][0] == step
            return step


def saved(folder):
    return sorted(int(path.name) for path in folder.iterdir() if path.name.isdecimal())


@pytest.mark.parametrize("seconds_a_step", [0, 4, 11])
@pytest.mark.parametrize(("last_loss", "best"), [(1.5, 2), (1.0, 5), (0.5, 5)])
def test_the_best_state_does_not_depend_on_the_clock(
    tmp_path, clock, seconds_a_step, last_loss, best
):
    assert (
        run(tmp_path, clock, seconds_a_step, {1: 3.0, 2: 1.0, 3: 2.0, 4: 4.0, 5: last_loss}) == best
    )


def test_a_best_state_that_was_passed_over_survives_a_kill_after_a_later_save(tmp_path, clock):
    run(tmp_path, clock, 4, {1: 3.0, 2: 1.0, 3: 2.0, 4: 0.1}, finish=False)
    assert saved(tmp_path) == [2, 3]
    assert run(tmp_path, clock, 0, {4: 1.5, 5: 2.0}) == 2


def test_without_a_validation_it_saves_by_the_minutes(tmp_path, clock):
    run(tmp_path, clock, 25, dict.fromkeys(range(1, 8)), finish=False)
    assert saved(tmp_path) == [3, 6]


def test_devices_without_room_for_a_copy_save_after_every_validation(tmp_path, clock, monkeypatch):
    monkeypatch.setattr("common.training.saving._has_room", lambda state: False)
    monkeypatch.setattr("common.training.saving._copy", None)
    run(tmp_path, clock, 0, {1: 3.0, 2: 2.0}, finish=False)
    assert saved(tmp_path) == [1, 2]


def test_a_slow_disk_holds_no_step_up_and_its_error_is_raised(tmp_path, clock, monkeypatch):
    released = threading.Event()

    def save(self, snapshot):
        assert released.wait(60)
        raise OSError("no room")

    monkeypatch.setattr(Checkpoints, "save", save)
    with pytest.raises(OSError, match="no room"), Saver(minutes=1) as saver:
        saver.open_stage(epath.Path(tmp_path))
        saver.save(1, state(1), 1.0, is_last=False)
        clock.now += 100
        assert not saver.is_due(state(2), True)
        released.set()


def test_a_run_saved_by_time_resumes_to_the_same_model_and_logs_its_time(
    etrica_run, tmp_path, caplog
):
    def stop_at_14(line):
        if line["step"] == 14:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        config = load_config("configs/roc.py:tiny", {"train.checkpoint_minutes": 1e-9})
        train(config, tmp_path, on_log=stop_at_14)
    assert 10 < max(saved(tmp_path / "checkpoints/etrica")) < 14
    with caplog.at_level("INFO", "storygen"):
        train(load_config("configs/roc.py:tiny"), tmp_path)
    weights = "model/model.safetensors"
    assert (tmp_path / weights).read_bytes() == (etrica_run / weights).read_bytes()
    assert caplog.messages[-1].startswith("Took ") and all(x in caplog.messages[-1] for x in PARTS)


def test_each_moment_counts_for_one_part(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("common.training.stopwatch.time", SimpleNamespace(time=lambda: clock.now))

    monkeypatch.setattr("common.training.stopwatch._compiling._spans", [])

    def batches():
        clock.now += 1
        yield

    watch = Stopwatch()
    with watch.timing("stepping"):
        for _ in watch.waiting_for(batches()):
            clock.now += 20
            for start, end in ((3, 5), (2, 9)):  # A function traced inside another.
                jax.monitoring.record_event_time_span("/jax/core/compile/x", start, end)
            with watch.timing("saving"):
                clock.now += 300
    expected = {"waiting": 1, "stepping": 13, "compiling": 7, "saving": 300}
    assert watch.seconds == pytest.approx(dict.fromkeys(PARTS, 0) | expected)
