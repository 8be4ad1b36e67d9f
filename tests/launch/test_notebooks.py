"""Both notebooks, with `tiny`, from the wheel, outside the checkout and without PyTorch."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]

COLAB = """
import pathlib, sys, types
import jax, tensorflow_datasets, tqdm.auto  # First, or they would look for more of Colab.
mount = lambda folder: pathlib.Path(folder, "MyDrive").mkdir(parents=True)
sys.modules["google.colab"] = types.SimpleNamespace(drive=types.SimpleNamespace(mount=mount))
DRIVE = "drive"
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={tmp_path}",
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), os.pathsep)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), os.pathsep)
    return tmp_path / "site"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "runtime", "archive"),
    [
        ("etrica", "", "runs/roc-demo.zip"),
        ("shgn", COLAB, "drive/MyDrive/storygen-jax/shgn_roc-demo.zip"),
    ],
    ids=["etrica", "shgn-on-drive"],
)
def test_a_notebook_runs_from_top_to_bottom(installed, tmp_path, name, runtime, archive):
    notebook = nbformat.read(ROOT / f"launch/{name}.ipynb", 4)
    notebook.cells[1].source += f"""
CONFIG, SETTINGS = CONFIG.replace("demo", "tiny"), {{"train.steps": 4, "data.train_limit": 32}}
{runtime}"""
    notebook.cells.append(nbformat.v4.new_code_cell(f"print({name}_jax.__file__)"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    shown = {kind: data for output in outputs for kind, data in output.get("data", {}).items()}
    assert f"{installed}/{name}_jax/__init__.py" in printed
    assert re.search(r"^Tom (lost his dog\. \S|baked a cake)", printed, re.MULTILINE)
    assert "Warning" not in printed
    assert "image/png" in shown and (name == "etrica" or "oven" in shown["image/svg+xml"])
    (rouge,) = re.findall(r"^rougeL +(\S+)", printed, re.MULTILINE)
    assert f"| {rouge} |" in shown["text/markdown"]
    assert (tmp_path / archive.replace(".zip", "-cache.tar")).exists()
    assert "model.safetensors" in zipfile.ZipFile(tmp_path / archive).namelist()
