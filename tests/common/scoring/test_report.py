import csv
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from common.base.errors import UserError
from common.inference.evaluator import Evaluator
from common.scoring.output import Output
from common.scoring.report.command import main
from common.scoring.score_files import decoding_of
from common.scoring.tallies import averaged
from etrica_jax import evaluate

RELEASED = Path(__file__).parents[2] / "release/v1"
AWKWARD = "=1+1 <script>alert(1)</script> & 5% $x$ _a|b"


@pytest.fixture
def scores(write, tmp_path):
    """Files of scores: a good system, a poor one, and one on other references."""
    stories = [f"The dog went to house {n}. {AWKWARD}. He sat. He sat." for n in range(20)]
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


def figures(files, heading):
    """The CSV file's lines for one score, by system."""
    lines = csv.DictReader(files["csv"].splitlines())
    return {line["system"]: line for line in lines if line["score"] == heading}


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_the_tables_hold_intervals_significance_and_quoted_rows(scores, tmp_path, caplog):
    markdown = report(tmp_path, *scores[:2])["md"]
    assert "| a | **100.00** [100.00, 100.00] |" in markdown
    assert re.search(r"\| b \| \d\.\d\d▼▼ \[", markdown)
    assert "| EtriCA (quoted) | 2.88 | 49.29 | 22.59 | 41.43 | 50.6 | 35.4 | 0.244 |" in markdown
    assert "| Baseline: copy events |" in markdown and "signatures differ" not in caplog.text


def test_other_references_give_a_warning_and_no_test(scores, tmp_path, caplog):
    files = report(tmp_path, scores[0], scores[2])
    assert "signatures differ (a against c)" in caplog.text
    assert "signatures differ" in files["html"] and not re.search("[*▲▼]", files["md"])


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
    assert "\n" + escaped + r"\$x\$ \_a\textbar{}b & \textbf{100.00}" in files["tex"]
    assert next(csv.DictReader(files["csv"].splitlines()))["system"] == "'" + name


def test_a_run_folder_brings_its_curves_and_scores(etrica_run, tmp_path):
    for seed in (7, 8):
        evaluate.evaluate(etrica_run, "val", seed=seed)
    files = report(tmp_path, f"mine={etrica_run}")
    assert "Validation loss" in files["html"]
    assert re.search(r"\| mine .*\(seed=7", files["md"]) and "seed=8" in files["md"]
    assert re.search(r"\| mine .*\(\d+ seeds\) \|", files["md"])


def test_a_models_scores_record_its_training_seed(tmp_path):
    found = []
    for number, change in enumerate([{"seed": 1}, {"seed": 2}, {"seed": 2, "stages": {}}]):
        run = tmp_path / f"run{number}"
        shutil.copytree(RELEASED / "etrica-model", run / "model")
        config = json.loads((RELEASED / "etrica-run/config.json").read_text())
        (run / "config.json").write_text(json.dumps(config | change))
        found.append(tmp_path / f"{'full' if number < 2 else 'other'}-{change['seed']}.json")
        model = run / "model" if number else run
        evaluate.evaluate(model, "val", data=RELEASED / "stories", output=found[-1])
    assert [json.loads(file.read_text())["training"]["seed"] for file in found] == [1, 2, 2]
    lines = figures(report(tmp_path, *found), "Perplexity")
    assert (lines["full"]["seeds"], lines["other-2"]["seeds"]) == ("2", "1")


def test_direction_decides_what_is_best_and_what_is_a_gain(scores, tmp_path):
    files = report(tmp_path, scores[1], scores[0])
    rouge, repetition = figures(files, "ROUGE-1"), figures(files, "Repetition")
    assert (rouge["a"]["best"], rouge["a"]["verdict"], rouge["b"]["best"]) == ("yes", "better", "")
    assert (repetition["a"]["direction"], repetition["a"]["verdict"]) == ("lower", "worse")
    assert (repetition["a"]["best"], repetition["b"]["best"]) == ("", "yes")
    # A baseline that scores as well as the best system still takes no mark.
    adherence = figures(files, "Event adherence")
    assert adherence["Baseline: copy events"]["value"] == adherence["a"]["value"]
    assert [name for name, line in adherence.items() if line["best"]] == ["a"]
    assert "| ROUGE-1 ↑ |" in files["md"] and r"Repetition $\downarrow$" in files["tex"]
    assert "choice of stories only" in files["md"] and files["tex"].isascii()
    assert files["csv"].startswith("table,system,kind,score,value,interval,p,")


def test_warnings_in_the_scores_are_passed_on(scores, tmp_path, caplog):
    edit(scores[1], warnings=["Some predictions hold </s>."])
    files = report(tmp_path, *scores[:2])
    assert "b: Some predictions hold </s>." in caplog.text
    assert all("b: Some predictions hold &lt;/s&gt;." in files[x] for x in ("html", "md"))


@pytest.fixture
def old_and_new(tmp_path):
    """Scores that the released code stored, and today's of the same references."""
    for suffix in ("json", "stories.jsonl"):
        shutil.copy(RELEASED / f"etrica-scores.{suffix}", tmp_path / f"old.{suffix}")
    lines = (tmp_path / "old.stories.jsonl").read_text().splitlines()[1:]
    for part in ("reference", "context"):
        (tmp_path / part).write_text("".join(f"{json.loads(x)[part]}\n" for x in lines))
    flags = {"predictions": "reference", "references": "reference", "contexts": "context"}
    flags["output"] = "new.json"
    evaluate.main([f"--{flag}={tmp_path / name}" for flag, name in flags.items()])
    return tmp_path / "new.json", tmp_path / "old.json"


def test_released_scores_stand_beside_new_ones_but_for_the_corrected(old_and_new, tmp_path):
    files = report(tmp_path, *old_and_new)
    assert files["md"].count("### Scores on") == 1 and figures(files, "ROUGE-1")["old"]["p"]
    assert "compare with new ones except repetition_published" in files["html"]
    old = figures(files, "Repetition (as published)")["old"]
    assert (old["verdict"], old["p"], old["best"]) == ("does not compare", "", "")
    assert figures(files, "ROUGE-1 (as published)").keys() & {"old", "new"} == {"new"}
    assert "ROUGE as published is not among the stored scores of old," in files["md"]


def test_released_scores_lack_alignment_and_compare_in_adherence(old_and_new, tmp_path):
    lines = (tmp_path / "old.stories.jsonl").read_text().splitlines()[1:]
    texts, plans = ([json.loads(x)[part] for x in lines] for part in ("reference", "events"))
    evaluate.score(texts, texts, events=plans, output=old_and_new[0])
    files = report(tmp_path, *old_and_new)
    assert figures(files, "Event adherence")["old"]["p"]
    assert {name: x["value"] for name, x in figures(files, "Event alignment").items()} == {
        "new": "1.000"
    }


def test_planners_stay_apart_and_their_plans_are_compared(tmp_path):
    """The last is as a release with only the graph stored it, for another decoding seed."""
    texts, found = ["He ran."] * 12, []
    for event, f1, decoding in [
        ("sat", 10, {"planner": "graph", "seed": 0}),
        ("ran", 30, {"planner": "model", "seed": 0}),
        ("sat", 10, {"seed": 1}),
    ]:
        found.append(tmp_path / f"{len(found)}.json")
        evaluator = Evaluator("etrica", output=found[-1])
        facts = {"decoding": {"events": "planned", **decoding}, "ppl": 9.0}
        outputs = [Output(text, text, None, (event,)) for text in texts]
        tallies = {"plan_rouge1": averaged([f1] * 12)}
        evaluator.save(*evaluator.record(outputs, tallies, facts | {"plan_rouge1_majority": 20}))
    files = report(tmp_path, *(f"ours={file}" for file in found))
    lines = [x for x in figures(files, "Plan ROUGE-1").values() if x["kind"] != "run"]
    assert [(x["system"], x["value"], x["seeds"], x["verdict"]) for x in lines] == [
        ("ours (planner=graph)", "10.00", "2", ""),
        ("ours (planner=model)", "30.00", "1", "better"),
        ("Baseline: commonest triggers", "20.00", "", ""),
    ]
    assert figures(files, "Event alignment")["ours (planner=model)"]["verdict"] == (
        "does not compare"
    )
    # A run folder names its files by this.
    graph, model, released = (decoding_of(json.loads(x.read_text())) | {"seed": 0} for x in found)
    assert graph == released != model


def test_no_released_score_of_decomposed_accents_compares(old_and_new, tmp_path):
    stories = tmp_path / "old.stories.jsonl"
    stories.write_text(stories.read_text().replace('"prediction": "', '"prediction": "e\\u0301'))
    files = report(tmp_path, *old_and_new)
    lines = [x for x in csv.DictReader(files["csv"].splitlines()) if x["system"] == "old"]
    assert {(x["verdict"], x["p"], x["best"]) for x in lines} == {("does not compare", "", "")}
    assert "none of these scores compares" in files["html"]


@pytest.mark.parametrize("heading", ["BERTScore", "Relevance (GloVe)"])
def test_a_score_from_another_model_is_marked_and_not_ranked(scores, tmp_path, heading):
    for file, value in zip(scores, (0.5, 0.9), strict=False):
        (file.with_suffix(".stories.jsonl")).unlink()
        signature = json.loads(file.read_text())["signature"] + f"|bertscore:{file.stem}"
        edit(file, signature=signature, glove=file.stem, bertscore=value, relevance=value)
    files = report(tmp_path, *scores[:2])
    lines = figures(files, heading)
    assert [(lines[x]["verdict"], lines[x]["best"]) for x in "ab"] == [
        ("", ""),
        ("does not compare", ""),
    ]
    assert figures(files, "ROUGE-1")["a"]["best"] and "Nothing is tested" in files["md"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"count": ', r"x\.json:2: not valid JSON"),
        ("[]", "not the scores"),
        (json.dumps({"count": 1, "signature": "v99"}), r"x\.json: the signature 'v99'"),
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
