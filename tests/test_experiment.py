"""The manual's experiment, with `tiny` in place of real weights."""

import importlib
import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest

from common.scoring.report import command as report
from tests.support import journal

ROOT = Path(__file__).parents[1]
# The shell only spells out the commands. They run in this process, which imports JAX once.
RECORDERS = r"""
python() { shift; printf '%s\t' "$@"; echo; }
storygen-report() { printf '%s\t' report "$@"; echo; }
"""


@pytest.mark.slow
def test_the_manuals_experiment_runs(tmp_path, monkeypatch, capsys, caplog, request):
    caplog.set_level(logging.INFO, "storygen")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    request.addfinalizer(lambda: sys.modules.pop("gated", None))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/experiments.md").read_text())
    script = RECORDERS + "".join(blocks).replace(":demo", ":tiny")
    for line in subprocess.check_output(["bash", "-euc", script], text=True).splitlines():
        name, *flags = line.removesuffix("\t").split("\t")
        capsys.readouterr()
        (report if name == "report" else importlib.import_module(name)).main(flags)

    cold, *warm = (journal(tmp_path / "runs" / x)[0] for x in ("base", "gated-1", "gated-2"))
    assert all(line["words"] < cold["words"] - 0.3 for line in warm)
    assert warm[0]["loss"] != warm[1]["loss"]
    assert caplog.text.count("New: gate\n") == 2 and caplog.text.count("Written:") == 8
    assert "runs/gated-1: step 30, in the stage etrica" in caplog.text
    table = capsys.readouterr().out
    assert re.search(r"(?m)^\| base ", table) and re.search(r"(?m)^\| gated .*±", table)
    assert (tmp_path / "report.html").exists()
