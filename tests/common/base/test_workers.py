import os
import signal
import subprocess
import sys

import joblib
import pytest

from common.base.workers import in_workers

needs_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")


def start(write, script):
    """The script has no `__main__` guard."""
    file = write("script.py", f"from common.base.workers import in_workers\n{script}")
    environment = {**os.environ, "PYTHONPATH": os.getcwd(), "LOKY_MAX_CPU_COUNT": "2"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, file], env=environment, text=True, start_new_session=True, **pipes
    )


def test_short_work_stays_in_this_process():
    assert set(in_workers(lambda _: os.getpid(), range(100), 1e-3)) == {os.getpid()}


@pytest.mark.slow
@needs_cores
def test_an_unguarded_script_that_has_started_jax_runs_once(write):
    script = """
import os, sys, jax
print("started", jax.numpy.ones(2).sum())
def look(_):
    return os.getppid(), "jax" in sys.modules, os.environ["OPENBLAS_NUM_THREADS"]
assert set(in_workers(look, range(8), 1)) == {(os.getpid(), False, "1")}
"""
    assert start(write, script).communicate(timeout=120) == ("started 2.0\n", "")


@pytest.mark.slow
@needs_cores
@pytest.mark.parametrize(
    ("work", "message"),
    [("require(n != 5, 'five is wrong')", "five is wrong"), ("os._exit(1)", "a worker process")],
)
def test_a_failure_is_one_message(write, work, message):
    script = "import os\nfrom common.base import cli\nfrom common.base.errors import require\n"
    process = start(
        write, f"{script}cli.run(lambda: list(in_workers(lambda n: {work}, range(8), 1)))"
    )
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert line.startswith(f"error: {message}")


@pytest.mark.slow
@needs_cores
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_workers_end_with_their_parent(write, how):
    script = """
import os, time
from common.base import cli
def work(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)
cli.run(lambda: list(in_workers(work, range(8), 1)))
"""
    with start(write, script) as process:
        assert process.stdout.readline() != process.stdout.readline()  # Both are at work.
        if how == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]  # Each worker holds the pipes until it ends.
    assert how == "kill" or (process.returncode, errors) == (130, "")
