"""Every architecture keeps the contract, and the contract's checks find what breaks it."""

import subprocess
import sys

import jax.numpy as jnp
import pytest

import etrica_jax.models.architectures
import shgn_jax.models.architectures
from common.base.config import load_config
from common.base.errors import UserError
from common.commands.contract import Contract
from etrica_jax.models.gpt2 import Gpt2
from etrica_jax.task import TASK

# These of SHGN's baselines, and the example, learn their stories in 150 steps.
QUICK = {"seq2seq", "transformer", "hlstm", "t_cvae", "plan_and_write", "mgcn_dp"}
FEWER_STEPS = " --steps=200"


def commands():
    for package, config in ((etrica_jax, "roc"), (shgn_jax, "shgn_roc")):
        _, *others = package.models.architectures.ARCHITECTURES
        for variant in ("", *others):
            steps = FEWER_STEPS if package is shgn_jax and variant in QUICK else ""
            yield f"{package.__name__}.check --config=configs/{config}.py:tiny,{variant}{steps}"
    own = "--config.model.architecture=examples/convolution.py:Convolution"
    yield f"shgn_jax.check --config=configs/shgn_roc.py:tiny {own}{FEWER_STEPS}"


@pytest.mark.slow
@pytest.mark.parametrize("command", list(commands()))
def test_each_architecture_keeps_the_contract(command):
    done = subprocess.run([sys.executable, "-m", *command.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ok"] * 7


class Faulty(Gpt2):
    def setup(self):
        super().setup()
        self.unused = self.param("unused", lambda _: jnp.ones(3))

    def read_out(self, states):
        """Looks along the row, at other stories and at the future."""
        return states + states.mean(1, keepdims=True)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    config = load_config("configs/roc.py:gpt2,tiny", {"model.architecture": "faulty"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(etrica_jax.models.architectures.ARCHITECTURES, "faulty", Faulty)
        yield Contract(TASK, config, tmp_path_factory.mktemp("faulty"), steps=4)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("packing", "between 4 stories a row and one"),
        ("gradient", "these have none: unused$"),
        ("decoding", "between step 0 and the full pass"),
        ("memorising", "it writes"),
    ],
)
def test_a_fault_is_found(faulty, check, message):
    with pytest.raises(UserError, match=message):
        getattr(faulty, check)()
