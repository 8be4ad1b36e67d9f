import json
import subprocess
from importlib.metadata import version

from etils import epath

from common.training.provenance import git_state, record_provenance
from shgn_jax.models.shgn import Shgn


def test_git_tells_the_commit_and_whether_a_tracked_file_has_changed(write, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))

    def git(*words):
        who = "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"
        return subprocess.check_output(["git", *who, *words], cwd=tmp_path, text=True).strip()

    assert git_state(tmp_path) is None
    write("model.py", "")
    for command in ("init -q", "add .", "commit -qm first"):
        git(*command.split())
    write("runs/a/config.json", "")
    assert git_state(tmp_path) == {"commit": git("log", "--format=%H"), "dirty": False}
    write("model.py", "x = 1")
    assert git_state(tmp_path)["dirty"]


def test_the_same_code_is_recorded_once_and_a_changed_layer_is_named(tmp_path, caplog):
    file = epath.Path(tmp_path / "provenance.json")
    for is_resumed in (False, True):
        record_provenance(file, Shgn, is_resumed)
    (start,) = json.loads(file.read_text())["starts"]
    assert start["libraries"]["jax"] == version("jax") and not caplog.text
    assert {"shgn_jax.models.hgt", "common.nn.attention"} <= start["source"].keys()
    assert not [name for name in start["source"] if name.startswith(("flax", "common.base"))]
    start["source"]["shgn_jax.models.hgt"] = "0"
    file.write_text(json.dumps({"starts": [start]}))
    record_provenance(file, Shgn, is_resumed=True)
    assert "last trained: shgn_jax.models.hgt. " in caplog.text
    assert len(json.loads(file.read_text())["starts"]) == 2
