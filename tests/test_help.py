"""`--help` is quick as long as it imports none of the large libraries."""

import subprocess
import sys

import pytest

SHARED = "prepare train generate evaluate export".split()
COMMANDS = [f"etrica_jax.{name}" for name in (*SHARED, "events")]
COMMANDS += [f"shgn_jax.{name}" for name in (*SHARED, "graph")]
COMMANDS += ["common.scoring.report.command", "common.scoring.ratings.command"]
LARGE = "flax grain jax matplotlib nltk orbax scipy.stats spacy tensorflow_datasets".split()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_needs_no_large_library(command):
    script = f"import sys; sys.modules |= dict.fromkeys({LARGE}); "
    script += f"from {command} import main; main(['--help'])"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert ("\nstorygen-r" if "common" in command else f"\npython -m {command} --") in printed
    if command.endswith(("prepare", "train")):
        assert ("\n  no_cm " if "etrica" in command else "\n  hybrid ") in printed
