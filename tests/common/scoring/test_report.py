import csv
import json
import re
from xml.etree import ElementTree

import pytest

from common.errors import UserError
from common.scoring.report.command import main
from etrica_jax import evaluate

AWKWARD = "=1+1 <script>alert(1)</script> & 5% $x$ _a|b"


@pytest.fixture
def scores(write, tmp_path):
    """Files of scores: a good system, a poor one, and one on other references."""
    stories = [f"The dog went to house {n}. {AWKWARD}. He sat." for n in range(20)]
    files = {"good": stories, "poor": ["A cat sat."] * 20, "contexts": ["<b>Tom</b> & Sue."] * 20}
    for name, lines in {**files, "events": ["went house | sat"] * 20}.items():
        write(f"{name}.txt", "\n".join(lines))
    glove = write("glove.txt", "dog 1 0\ncat 1 1\nsat 0 1\ntom 1 2")
    shared = [f"--{name}={tmp_path}/{name}.txt" for name in ("contexts", "events")]
    shared += [f"--glove={glove}", "--baselines"]
    for name, system, references in [
        ("a", "good", "good"),
        ("b", "poor", "good"),
        ("c", "poor", "poor"),
    ]:
        flags = (
            f"--predictions={tmp_path}/{system}.txt",
            f"--references={tmp_path}/{references}.txt",
        )
        evaluate.main([*flags, *shared, f"--output={tmp_path}/{name}.json"])
    return [tmp_path / f"{name}.json" for name in "abc"]


def report(tmp_path, *systems):
    names = {"output": "html", "markdown": "md", "latex": "tex", "csv": "csv"}
    main([*map(str, systems), *(f"--{flag}={tmp_path}/report.{x}" for flag, x in names.items())])
    return {x: (tmp_path / f"report.{x}").read_text() for x in names.values()}


def test_the_tables_hold_intervals_significance_and_quoted_rows(scores, tmp_path, caplog):
    markdown = report(tmp_path, *scores[:2])["md"]
    assert "| a | 100.00 [100.00, 100.00] |" in markdown
    assert re.search(r"\| b \| \d\.\d\d\\\*\\\* \[", markdown)
    assert "| EtriCA (quoted) | 2.88 | 49.29 | 22.59 | 41.43 | 50.6 | 35.4 | 0.244 |" in markdown
    assert "| Baseline: copy events |" in markdown and "signatures differ" not in caplog.text


def test_other_references_give_a_warning_and_no_test(scores, tmp_path, caplog):
    files = report(tmp_path, scores[0], scores[2])
    assert "signatures differ (a against c)" in caplog.text
    assert "signatures differ" in files["html"] and "*" not in files["md"]


def test_names_and_stories_stay_text(scores, tmp_path):
    awkward = tmp_path / f"{AWKWARD.replace('/', '')}.json"
    scores[0].rename(awkward)
    (tmp_path / "a.stories.jsonl").rename(awkward.with_suffix(".stories.jsonl"))
    files, name = report(tmp_path, awkward, scores[1]), awkward.stem
    assert "<script" not in files["html"] + files["md"] and "<b>Tom" not in files["html"]
    charts = re.findall(r"<svg.*?</svg>", files["html"], re.DOTALL)
    assert len(charts) == 3
    assert all(name in ElementTree.fromstring(chart).itertext() for chart in charts)
    escaped = r"=1+1 \textless{}script\textgreater{}alert(1)\textless{}script\textgreater{} \& 5\% "
    assert "\n" + escaped + r"\$x\$ \_a\textbar{}b & 100.00" in files["tex"]
    assert next(csv.DictReader(files["csv"].splitlines()))["system"] == "'" + name


def test_a_run_folder_brings_its_curves_and_scores(etrica_run, tmp_path):
    for seed in (7, 8):
        evaluate.evaluate(etrica_run, "val", seed=seed)
    files = report(tmp_path, f"mine={etrica_run}")
    assert "Validation loss" in files["html"]
    assert re.search(r"\| mine \(.*seed=7", files["md"]) and "seed=8" in files["md"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"count": ', r"x\.json:2: not valid JSON"),
        ("[]", "not the scores"),
        (json.dumps({"count": 1, "signature": "", "format_version": 2}), "format version 2"),
    ],
)
def test_a_wrong_file_is_named(write, tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        report(tmp_path, write("x.json", content))


@pytest.mark.slow
def test_the_page_in_a_browser(scores, tmp_path, browser):
    report(tmp_path, *scores[:2])
    browser.get((tmp_path / "report.html").as_uri())
    story = browser.find_element("css selector", "article")
    assert AWKWARD in story.text and "<b>Tom</b> & Sue." in story.text
    marks = [mark.text for mark in story.find_elements("tag name", "mark")]
    assert marks == ["went", "house", "sat", "sat", "went", "house", "sat"]
    assert all(chart.size["width"] > 300 for chart in browser.find_elements("tag name", "svg"))
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
