import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from common.base.errors import UserError
from common.scoring.output import Output
from common.scoring.report.significance import p_value, random_swaps, seed_error
from common.scoring.score_files import score_files
from common.scoring.scored import Scored
from common.scoring.signature import Signature
from common.scoring.tallies import averaged, p_values
from tests.common.scoring.test_report import RELEASED, figures, report

ABLATIONS = Path(__file__).parents[3] / "results/ablations"


@pytest.fixture
def stored(tmp_path):
    """Stores a run whose ROUGE-1 over 200 stories has this mean, and little noise."""
    rng = np.random.default_rng(0)

    def store(name, mean, **facts):
        noise = rng.normal(0, 0.1, 200)
        tallies = {"rouge1": averaged(mean + noise - noise.mean())}
        scores = {"count": 200, "rouge1": mean, "signature": str(Signature("shgn", "0")), **facts}
        scores |= {"predictions_sha256": name, "format_version": 1}
        scored = Scored([Output("a", "b")] * 200, tallies)
        for file, text in score_files(tmp_path / f"{name}.json", scores, scored).items():
            file.write_text(text)
        return tmp_path / f"{name}.json"

    return store


def p_of(first, second, swaps):
    """Each side has a row of stories' scores for each seed."""
    error = seed_error([first.mean(1).tolist(), second.mean(1).tolist()], (0, 1))
    return p_value("rouge1", averaged(first.mean(0)), averaged(second.mean(0)), error, swaps)


def test_without_seeds_it_is_the_test_of_evaluate():
    a, b = np.random.default_rng(0).normal(20, 3, (2, 1, 100))
    expected = p_values({"rouge1": averaged(a[0])}, {"rouge1": averaged(b[0])})["rouge1"]
    assert p_of(a, b, random_swaps(100)) == expected
    assert expected == pytest.approx(stats.ttest_rel(a[0], b[0]).pvalue, abs=0.02)


def test_where_only_seeds_vary_it_is_students_test():
    a, b = np.array([20.0, 21, 22]), np.array([22.0, 23, 24])
    found = p_of(*(np.tile(x[:, None], 1000) for x in (a, b)), random_swaps(1000))
    assert found == pytest.approx(stats.ttest_ind(a, b).pvalue, abs=0.01)


@pytest.mark.parametrize(
    ("seeds", "spreads"), [((2, 2), (0.3, 0.3)), ((2, 1), (2, 2)), ((3, 3), (2, 0.2))]
)
def test_systems_that_are_alike_are_seldom_told_apart(seeds, spreads):
    rng, swaps, trials = np.random.default_rng(0), random_swaps(60)[:4], 400

    def share_found(gap):
        found = 0
        for _ in range(trials):
            a, b = (
                rng.normal(50, 2, 60) + rng.normal(0, sd, (n, 1)) + rng.normal(0, 2, (n, 60))
                for n, sd in zip(seeds, spreads, strict=True)
            )
            found += p_of(a, b + gap, swaps) < 0.05
        return found / trials

    assert share_found(0) <= stats.binom.ppf(0.99, trials, 0.05) / trials
    assert share_found(25 * max(spreads)) > 0.5


def test_a_gap_that_any_systems_seeds_show_is_not_marked(stored, tmp_path):
    means = {"a": [20, 20.01, 20.02], "b": [23, 23.01, 23.02], "c": [30, 30.01, 30.02]}

    def lines():
        named = [f"{x}={stored(f'{x}{y}', y)}" for x, own in means.items() for y in own]
        return figures(report(tmp_path, *named), "ROUGE-1")

    assert lines()["b"]["verdict"] == "better"
    means["d"] = [10, 13.5]
    found = lines()
    assert [found[x]["verdict"] for x in "bcd"] == ["within seed range", "better", "worse"]
    assert [found["d"][x] for x in ("value", "sd", "seeds")] == ["11.75", "2.47", "2"]
    assert found["d, run 2"]["value"] == "13.50"


def test_decoding_seeds_do_not_pass_for_trainings(stored, tmp_path):
    def run(system, seed, sample, mean):
        facts = {"training": {"settings": system, "seed": seed}, "decoding": {"seed": sample}}
        return stored(f"{system}-{seed}{sample}", mean + sample / 100, **facts)

    once = [run(x, 1, n, mean) for x, mean in [("a", 20), ("b", 22)] for n in range(4)]
    files = report(tmp_path, *once)
    assert figures(files, "ROUGE-1")["b"]["verdict"] == "better"
    assert "but not of training seed" in files["md"]
    files = report(tmp_path, *once, run("a", 2, 0, 21), run("b", 2, 0, 23))
    expected = stats.ttest_ind([20.015, 21], [22.015, 23]).pvalue
    found = figures(files, "ROUGE-1")["b"]
    assert (found["value"], found["verdict"]) == ("22.51", "not significant")
    assert float(found["p"]) == pytest.approx(expected, abs=0.015)


def test_the_ablations_group_by_the_settings_beside_them(tmp_path):
    names = [file.name[:-7] for file in sorted(ABLATIONS.glob("*-2.json"))]
    files = [ABLATIONS / f"{name}-{seed}.json" for name in names for seed in "12"]
    lines = figures(report(tmp_path, *files), "BLEU-1")
    seeds = {name: x["seeds"] for name, x in lines.items() if x["kind"] == "measured"}
    assert seeds == dict.fromkeys(names, "2")
    own = [json.loads((ABLATIONS / f"shgn_full-{n}.json").read_text())["bleu1"] for n in "12"]
    assert lines["shgn_full"]["value"] == f"{sum(own) / 2:.2f}"


def test_released_run_folders_group(tmp_path):
    config = json.loads((RELEASED / "shgn-run/config.json").read_text())
    for seed in (1, 2):
        (run := tmp_path / str(seed) / "scores").mkdir(parents=True)
        shutil.copy(RELEASED / "shgn-scores.json", run)
        shutil.copy(RELEASED / "shgn-run/metrics.jsonl", run.parent)
        (run.parent / "config.json").write_text(json.dumps(config | {"seed": seed}))
    files = report(tmp_path, *(f"full, seed {n}={tmp_path}/{n}" for n in "12"))
    assert "| full (2 seeds) |" in files["md"]


def test_one_run_is_not_two_seeds(stored, tmp_path):
    file = stored("x", 20, training={"settings": "a", "seed": 1})
    with pytest.raises(UserError, match="the same run, not two seeds of A"):
        report(tmp_path, f"A={file}", f"A={file}")
    lines = figures(report(tmp_path, f"A={file}", f"B={file}"), "ROUGE-1")
    assert lines["A"]["seeds"] == lines["B"]["seeds"] == "1"


def test_one_name_for_other_settings_gets_a_warning(stored, tmp_path, caplog):
    report(tmp_path, *(f"A={stored(x, 20, training={'settings': x, 'seed': 1})}" for x in "ab"))
    assert "differ in more than the seed" in caplog.text
