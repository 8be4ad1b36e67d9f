"""Both notebooks, with `tiny`, from their install cell on, among Colab's packages."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]

# Colab has loaded these before the first cell runs.
RUNTIME = """
import importlib.metadata, pathlib, sys, types
import google.protobuf, matplotlib.pyplot, numpy

def versions():
    owners = importlib.metadata.packages_distributions()
    names = {name for module in loaded for name in owners.get(module, ())}
    return {name: importlib.metadata.version(name) for name in names | {"jax"}}

loaded = list(sys.modules)
before = versions()
"""
DRIVE = """
colab = sys.modules["google.colab"] = types.ModuleType("google.colab")
colab.__spec__, colab.__path__ = importlib.machinery.ModuleSpec("google.colab", None), []
mount = lambda folder: pathlib.Path(folder, "MyDrive").mkdir(parents=True)
colab.drive, DRIVE = types.SimpleNamespace(mount=mount), "drive"
colab.output = None  # JAX imports it wherever it finds `google.colab`.
"""
AFTERWARDS = """
assert before.items() <= versions().items(), "a package that was in use has been replaced"
assert importlib.util.find_spec("tensorflow"), "this is not like Colab"
assert "tensorflow" not in sys.modules, "TensorFlow would take the GPU's memory"
"""


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    """A kernel that sees Colab's packages, and installs into a folder of its own, offline."""
    if not os.environ.get("STORYGEN_COLAB"):
        pytest.skip("needs Colab's packages: run .ci/colab, and set STORYGEN_COLAB to .venv-colab")
    colab, own = Path(os.environ["STORYGEN_COLAB"]).absolute(), tmp_path / "runtime"
    venv = colab / "bin/python", "-m", "venv", "--system-site-packages", "--without-pip", own
    subprocess.run(venv, check=True)
    kernel = tmp_path / "jupyter/kernels/colab/kernel.json"
    kernel.parent.mkdir(parents=True)
    argv = [f"{own}/bin/python", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel.write_text(json.dumps({"argv": argv, "display_name": "colab", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(colab / "wheels"))
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    return own


def wheel(folder):
    build = sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    return str(next(folder.glob("*.whl")))


def fork(folder):
    """A repository of the working tree, with what is not committed yet."""
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    git = "git", f"--git-dir={folder}", f"--work-tree={ROOT}"
    git += "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"
    sources = "common configs etrica_jax shgn_jax pyproject.toml README.md".split()
    subprocess.run([*git, "add", *sources], cwd=ROOT, check=True)
    subprocess.run([*git, "commit", "--quiet", "--message=fork"], cwd=ROOT, check=True)
    return folder.as_uri()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "source", "drive", "archive"),
    [
        ("etrica", wheel, "", "runs/roc-demo.zip"),
        ("shgn", fork, DRIVE, "drive/MyDrive/storygen-jax/shgn_roc-demo.zip"),
    ],
    ids=["etrica-from-a-wheel", "shgn-from-a-fork-on-drive"],
)
def test_a_notebook_runs_from_top_to_bottom(runtime, tmp_path, name, source, drive, archive):
    notebook = nbformat.read(ROOT / f"launch/{name}.ipynb", 4)
    notebook.cells[1].source += f"""
REPOSITORY = {source(tmp_path / "source")!r}
CONFIG, SETTINGS = CONFIG.replace("demo", "tiny"), {{"train.steps": 4, "data.train_limit": 32}}
{RUNTIME}{drive}"""
    notebook.cells.append(nbformat.v4.new_code_cell(f"{AFTERWARDS}print({name}_jax.__file__)"))
    resources = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=600, kernel_name="colab", resources=resources).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    shown = {kind: data for output in outputs for kind, data in output.get("data", {}).items()}
    assert re.search(f"^{runtime}/.*/{name}_jax/__init__.py", printed, re.MULTILINE)
    assert re.search(r"^Tom (lost his dog\. \S|baked a cake)", printed, re.MULTILINE)
    assert "Warning" not in printed
    assert "image/png" in shown and (name == "etrica" or "oven" in shown["image/svg+xml"])
    (rouge,) = re.findall(r"^rougeL +(\S+)", printed, re.MULTILINE)
    assert f"| {rouge} |" in shown["text/markdown"]
    assert (tmp_path / archive.replace(".zip", "-cache.tar")).exists()
    assert "model.safetensors" in zipfile.ZipFile(tmp_path / archive).namelist()


def test_every_dependency_has_a_floor_that_colab_meets():
    lines = (ROOT / ".ci/colab-versions.txt").read_text().splitlines()
    colab = dict(line.split("==") for line in lines if not line.startswith("#"))
    del colab["tensorflow-metadata"]  # Colab's cannot be imported beside Colab's protobuf.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        assert ">=" in str(needed.specifier), needed
        assert needed.name not in colab or colab[needed.name] in needed.specifier, needed
