import io

from tqdm import tqdm

from common.training.progress import Progress


def test_one_bar_times_the_whole_run_without_compiling_or_skipped_steps(monkeypatch):
    now, screen = [0.0], io.StringIO()
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])

    def bar(*arguments, disable=False, **options):
        return tqdm(*arguments, file=screen, disable=disable, **options)

    monkeypatch.setattr("common.training.progress.tqdm", bar)
    with Progress(100) as progress:
        for stage, done in (("first", 10), ("second", 50)):
            progress.start_stage(stage, done)
            now[0] += 1000
            for _ in range(10):
                progress.advance("")
                now[0] += 1
    last = screen.getvalue().split("\r")[-1]
    assert last.startswith("second") and "60/100 [00:19<00:38" in last
    assert screen.getvalue().count("\n") == 1
