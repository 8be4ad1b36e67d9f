"""Every answer here is synthetic: a rule or a random draw, and no person's judgement."""

import csv
import json
import random
import time

import numpy as np
import pytest
import scipy.stats
from statsmodels.stats import descriptivestats, inter_rater

from common.errors import UserError
from common.scoring.ratings.command import main
from common.scoring.ratings.study import SCHEMES

AWKWARD = "=1+1 </script><script>alert(1)</script> & 5%"


@pytest.fixture
def make(write, tmp_path):
    def make(scheme, stories=30, *flags):
        texts = {"zorro": "good", "quux": "poor", "xyzzy": "fair", "contexts": "start"}
        *systems, contexts = (
            write(f"{name}.txt", "".join(f"{AWKWARD} {word} {n}\n" for n in range(40)))
            for name, word in texts.items()
        )
        flags += f"--contexts={contexts}", f"--scheme={scheme}", f"--stories={stories}"
        main(["make", *map(str, systems), *flags, f"--output={tmp_path}/page.html"])
        return json.loads((tmp_path / "page.key.json").read_text())

    return make


@pytest.fixture
def tally(tmp_path):
    def tally(*files):
        main(
            ["tally", *map(str, files), f"--key={tmp_path}/page.key.json", f"--output={tmp_path}/t"]
        )
        return json.loads((tmp_path / "t").read_text())

    return tally


def answers_file(write, key, rater, answers):
    rows = [f"{key['study']},synthetic-{rater},{n},relevance,{x}\n" for n, x in answers.items()]
    return write(f"synthetic-{rater}.csv", "study,rater,item,criterion,answer\n" + "".join(rows))


def test_the_page_is_blind_balanced_and_shuffled(make, tmp_path):
    items = make("pairwise")["items"]
    page = (tmp_path / "page.html").read_text()
    assert not any(name in page for name in ("zorro", "quux", "xyzzy"))
    assert len(items) == 60 and sum(item["systems"][0] == "zorro" for item in items) == 30
    assert 5 < sum("quux" in item["systems"] for item in items[:30]) < 25
    with pytest.raises(UserError, match="is the key of another study"):
        make("pairwise", 30, "--seed=1")


def test_pairwise_figures_are_those_of_statsmodels_and_scipy(make, tally, write):
    key, rng = make("pairwise"), random.Random(0)
    items = {n: x["systems"] for n, x in enumerate(key["items"], 1) if "quux" in x["systems"]}
    votes = np.array([rng.choices([1, 0, -1], [5, 2, 2], k=3) for _ in items])
    files = []
    for rater, column in enumerate(votes.T):
        signs = [
            x if pair[0] == "zorro" else -x for x, pair in zip(column, items.values(), strict=True)
        ]
        answers = dict(zip(items, np.array(["tie", "A", "B"])[signs], strict=True))
        files.append(answers_file(write, key, rater, answers))
    results = tally(*files)
    found, majorities = results["results"]["zorro vs quux"]["relevance"], np.median(votes, axis=1)
    assert [found[x] for x in ("win", "tie", "lose")] == [sum(majorities == x) for x in (1, 0, -1)]
    table, _ = inter_rater.aggregate_raters(votes)
    assert found["kappa"] == pytest.approx(inter_rater.fleiss_kappa(table))
    assert found["sign_test_p"] == pytest.approx(descriptivestats.sign_test(majorities)[1])
    tail = scipy.stats.binom.cdf(found["lose"], found["win"] + found["lose"], 0.5)
    assert found["sign_test_p"] == pytest.approx(2 * tail)
    assert results["unanswered"] == 3 * (60 * 3 - 30)


def test_means_and_variances_by_hand(make, tally, write):
    key = make("scale", 2)
    a, b = (n for n, item in enumerate(key["items"], 1) if item["systems"] == ["quux"])
    files = answers_file(write, key, 0, {a: 1, b: 3}), answers_file(write, key, 1, {a: 2})
    found = tally(*files)["results"]["quux"]["relevance"]
    assert (found["mean"], found["variance"], found["items_with_that_many"]) == (2, 1, 1)


@pytest.mark.parametrize(
    ("study", "answers", "times", "message"),
    [
        ("v1-other", {1: "A"}, 1, r"csv:2: is for study v1-other"),
        (None, {61: "A"}, 1, "has no item '61'"),
        (None, {1: "2"}, 1, "the answer is '2'"),
        (None, {1: "A"}, 2, "has answered this already"),
    ],
)
def test_wrong_answers_are_named(make, tally, write, study, answers, times, message):
    key = make("pairwise")
    with pytest.raises(UserError, match=message):
        tally(*[answers_file(write, {"study": study or key["study"]}, 0, answers)] * times)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_rater_in_a_browser(make, tally, tmp_path, browser, scheme):
    count = len(make(scheme, 1)["items"])
    browser.get((tmp_path / "page.html").as_uri())

    def find(selector):
        return browser.find_element("css selector", selector)

    find("#export").click()
    assert "name first" in find("#message").text
    find("#rater").send_keys('=synthetic,"1"')
    for done in range(count):
        assert find("#done").text == f"{done} of {count} done"
        assert find("#context").text.startswith(AWKWARD)
        is_good = find("#texts p").text.startswith(f"{AWKWARD} good")
        answer = ("BA" if scheme == "pairwise" else "13")[is_good]
        for criterion in SCHEMES[scheme].criteria:
            find(f"[name={criterion}][value='{answer}']").click()
        browser.refresh()
        assert len(browser.find_elements("css selector", ":checked")) == 3
        find("#next").click()
    find("#export").click()
    file, deadline = tmp_path / "answers--synthetic-1-.csv", time.monotonic() + 30
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert next(csv.DictReader(file.read_text().splitlines()))["rater"] == '\'=synthetic,"1"'
    results = tally(file)
    figure, expected = ("win", [1, 1]) if scheme == "pairwise" else ("mean", [3, 1, 1])
    assert [own["relevance"][figure] for own in results["results"].values()] == expected
    assert results["unanswered"] == 0
