import functools
import os
import shutil
import signal
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.metadata import version
from pathlib import Path

import pytest

import etrica_jax.train
import shgn_jax.train
from common.base.cache import cached_folder
from common.base.config import load_config

# A shell's background job ignores Ctrl-C, and would pass that on to the commands that tests stop.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    if config.option.markexpr.strip() == "accelerator":
        # Programs are compiled as a user's are. Workers and their commands share a card.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        return
    os.environ.setdefault("JAX_PLATFORMS", "cpu")  # The other tests' tolerances are for float32.
    # The tests are mostly compilation of tiny programs, which this makes much shorter.
    os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    if version("jaxlib").startswith("0.10."):  # XLA aborts at a flag that it does not know.
        # Splitting a program among threads only adds work, as each core has its own worker.
        flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
        os.environ.setdefault("XLA_FLAGS", flags)


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and workers stop unless all collect the same names."""
    return argname if isinstance(val, bytes) else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("accelerator"):
        import jax

        if jax.default_backend() == "cpu":
            pytest.skip("needs a GPU or TPU, and `-n 0 -m accelerator`")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache, and do not wait on a network."""
    own = tmp_path_factory.getbasetemp()
    of_all_workers = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORYGEN_CACHE", str(of_all_workers / "cache"))
        patch.setattr("common.inference.scorers.BART", "@tiny-bart")
        patch.setattr("common.data.download.PAUSES", (0, 0, 0))
        yield


@pytest.fixture(scope="session", autouse=True)
def commands_without_torch():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("without_torch")), os.pathsep)
        yield


@pytest.fixture
def real_data():
    folder = os.environ.get("STORYGEN_TEST_DATA")
    if not folder:
        pytest.skip("needs the real corpora: set STORYGEN_TEST_DATA to their folder")
    return Path(folder)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def tiny_run(train, name, tmp_path_factory):
    """Trained once, by whichever worker needs it first. Each gets a copy."""
    config = load_config(f"configs/{name}.py:tiny")
    trained = cached_folder("runs", name, functools.partial(train, config), exclusive=True)
    return shutil.copytree(trained, tmp_path_factory.mktemp(name), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def etrica_run(tmp_path_factory, own_cache):
    return tiny_run(etrica_jax.train.train, "roc", tmp_path_factory)


@pytest.fixture(scope="session")
def shgn_run(tmp_path_factory, own_cache):
    return tiny_run(shgn_jax.train.train, "shgn_roc", tmp_path_factory)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `tmp_path/served` on loopback, with an empty cache to download into."""
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()
