import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Notes each command. It makes a run's folder, and fails where FAIL says.
STAND_IN = """#!/usr/bin/env bash
[ "$1" != -c ] && [ "$3" != --help ] || exec {python} "$@"
printf '%s\\t' "$@" >> calls; echo >> calls
[ "$3" != --config ] || mkdir -p "$6/checkpoints"
[[ "$*" != *"$(cat fail 2> /dev/null || echo nowhere)"* ]]
"""


@pytest.fixture
def reproduce(tmp_path, write):
    """Runs a copy of the script with stand-ins for the commands, and returns their arguments."""
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    script = write("launch/reproduce.sh", (ROOT / "launch/reproduce.sh").read_text())
    for name in ("python", "storygen-report"):
        write(f".venv/bin/{name}", STAND_IN.format(python=sys.executable)).chmod(0o755)

    def reproduce(*arguments):
        calls = write("calls", "")
        command = ["bash", script, *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return result, [line.split("\t")[:-1] for line in calls.read_text().splitlines()]

    return reproduce


def trained(calls):
    return [Path(call[3]).name for call in calls if call[1].endswith(".train")]


def test_every_variant_is_trained_scored_and_reported(reproduce):
    result, calls = reproduce("tiny")
    etrica = "no_sen no_cm no_leading no_events bart hint gpt2 plan_and_write"
    shgn = "seq2seq transformer hlstm ie_msa t_cvae plan_and_write mgcn_dp"
    shgn += " no_global no_knowledge no_word lstm no_multitask no_sentiment no_clue"
    shgn += " shuffled_knowledge hybrid bart"
    expected = [
        *("roc.py:tiny", *(f"roc.py:{variant},tiny" for variant in etrica.split())),
        *("shgn_roc.py:tiny", *(f"shgn_roc.py:{variant},tiny" for variant in shgn.split())),
    ]
    assert result.returncode == 0 and sorted(trained(calls)) == sorted(expected)
    assert sum(call[1].endswith(".evaluate") for call in calls) == 27
    reports = [call for call in calls if call[0] != "-m"]
    assert [call.index("--output") for call in reports] == [9, 18] and calls[-1] == reports[-1]


def test_it_goes_on_where_it_failed(reproduce, write, tmp_path):
    arguments = "tiny", "roc:full", "roc:bart", "--seeds=1,2"
    write("fail", "evaluate --model runs/reproduce-tiny/roc/bart-1")
    assert reproduce(*arguments)[0].returncode == 1
    (tmp_path / "fail").unlink()
    assert trained(reproduce(*arguments)[1]) == ["roc.py:bart,tiny"] * 2
    assert trained(reproduce(*arguments)[1]) == []
    assert len(trained(reproduce(*arguments, "--split=val")[1])) == 4


def test_flags_reach_their_command_as_text(reproduce):
    awkward, triples = "--config.data.path=a b;$(echo c)*'", "--config.data.conceptnet=x"
    _, calls = reproduce("cpu", "roc:full", "shgn_roc:full", awkward, triples, "--events=planned")
    etrica, of_etrica, shgn, of_shgn, *_ = calls
    assert etrica[6:] == ["--config.seed=42", awkward]
    assert shgn[6:] == ["--config.seed=42", awkward, triples]
    assert "--events=planned" in set(of_etrica) - set(of_shgn)


def test_lstm_is_left_out_aloud_without_word_vectors(reproduce):
    result, calls = reproduce("cpu", "shgn_roc")
    warning = result.stderr.splitlines()[-1]
    assert "lstm is left out" in warning and "baselines start from random vectors" in warning
    assert len(trained(calls)) == 17 and "shgn_roc.py:ie_msa,cpu" in trained(calls)
    *calls, report = reproduce("cpu", "shgn_roc:lstm", "--config.data.glove=x")[1]
    assert trained(calls) == ["shgn_roc.py:lstm,cpu"]
    assert report.index("--output") == 18 and report[0].startswith("full, seed 42=")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs an accelerator"),
        (["tiny", "roc:full", "roc:hybrid"], "roc has no variant hybrid"),
        (["tiny", "roc", "--limt=5"], "none of these runs takes --limt"),
        (["tiny", "roc", "--config.graph.words=false"], "takes --config.graph.words"),
        (["tiny", "--seeds=1,"], "--seeds takes"),
        (["tiny", "--limit", "5"], "--limit is no budget"),
    ],
)
def test_a_mistake_is_found_before_any_training(reproduce, arguments, message):
    result, calls = reproduce(*arguments)
    assert (result.returncode, calls) == (2, []) and message in result.stderr


@pytest.mark.slow
def test_the_tiny_form_ends_in_reports_with_quoted_rows(tmp_path):
    flags = "--config.train.steps=2", "--config.data.train_limit=16", "--max-new-tokens=8"
    command = [ROOT / "launch/reproduce.sh", "tiny", "roc:no_events", "shgn_roc:full", *flags]
    printed = subprocess.check_output([*command, "--output=a b"], cwd=tmp_path, text=True)
    assert "Plan and Write (quoted)" in printed and "IE+MSA (quoted)" in printed
    for config, variant in (("roc", "no_events"), ("shgn_roc", "full")):
        run = tmp_path / "a b" / config / f"{variant}-42"
        rows = csv.DictReader((tmp_path / f"a b/{config}.csv").read_text().splitlines())
        row = next(row for row in rows if row["score"] == "Perplexity")
        assert row["system"] == f"{variant}, seed 42"
        assert row["value"] == f"{json.loads((run / 'scores.json').read_text())['ppl']:.2f}"
        assert len((run / "predictions.txt").read_text().splitlines()) == 16
        assert (tmp_path / f"a b/{config}.html").exists() and not (run / "checkpoints").exists()
