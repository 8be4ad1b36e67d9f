"""What `setup.sh` asks of pip, where JAX's CUDA and PyTorch's could overwrite one another."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Notes pip's commands, with the PyTorch that an install would take.
STAND_IN = """#!/usr/bin/env bash
[ "$1" = -m ] || exit 0
echo "${*:4}" $([ "$4" = uninstall ] || grep '^torch==' "$6") >> calls
"""
INSTALL = "install --constraint .venv/constraints.txt --editable "
SHARED = f"{INSTALL}.[cuda,dev] torch==2.10.0"  # The last on PyPI that is built for CUDA 12.


@pytest.fixture
def setup(tmp_path, write):
    for name in ("constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    script = write("launch/setup.sh", (ROOT / "launch/setup.sh").read_text())
    for name in ("python", "pip"):
        write(f".venv/bin/{name}", STAND_IN).chmod(0o755)

    def setup(extras, installed=""):
        for name in installed.split():
            write(f".venv/lib/python3.11/site-packages/{name}-1.0.dist-info/METADATA", "")
        calls = write("calls", "")
        subprocess.run(["bash", script, *extras.split()], check=True, capture_output=True)
        return calls.read_text().splitlines()

    return setup


@pytest.mark.parametrize(
    ("extras", "installed"), [("dev cuda", ""), ("cuda dev", ""), ("dev", "jax_cuda12_plugin")]
)
def test_jax_and_pytorch_share_one_cuda_and_keep_it(setup, extras, installed):
    assert setup(extras, installed) == [SHARED]
    for later in ("dev", "cuda", ""):  # As test.sh, gpus.sh and quickstart.sh ask.
        assert setup(later, "jax_cuda12_plugin torch nvidia_cudnn_cu12") == []


def test_an_earlier_pytorchs_cuda_13_is_removed_first(setup):
    (alone,) = setup("dev")
    assert alone.startswith(f"{INSTALL}.[dev] ") and not alone.endswith("2.10.0")
    removal, install = setup("cuda", "torch nvidia_cudnn_cu13 nvidia_cudnn_cu12")
    assert {"uninstall", "nvidia_cudnn_cu13", "nvidia_cudnn_cu12"} <= set(removal.split())
    assert install == SHARED


def test_cuda_alone_brings_no_pytorch(setup):
    assert [call.split()[4] for call in setup("cuda")] == [".[cuda]"]


@pytest.mark.parametrize("extra", ["dev", "cuda", "tpu"])
def test_after_an_extra_the_project_is_not_installed_again(setup, extra):
    assert len(setup(extra)) == 1
    assert setup("") == []
