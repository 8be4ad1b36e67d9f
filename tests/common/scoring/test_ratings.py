"""Every answer here is synthetic: a rule or a random draw, and no person's judgement."""

import json
import random
import re

import numpy as np
import pytest
import scipy.stats
from statsmodels.stats import descriptivestats, inter_rater

from common.base.errors import UserError
from common.scoring.ratings.command import main
from common.text.cast import NEW_NAMES

AWKWARD = "=1+1 </script><script>alert(1)</script> & 5%"
CRITERIA = "fluency", "coherence", "relevance"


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
    assert results["unanswered"] == 60 * 3 - 30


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


def answer_all(write, key, rater, items, first_wins):
    """Answers every question of these items, for the first system or against it."""
    rows = ["study,rater,item,criterion,answer"]
    for n in items:
        answer = "A" if (key["items"][n - 1]["systems"][0] == "zorro") == first_wins else "B"
        rows += [f"{key['study']},{rater},{n},{x},{answer}" for x in CRITERIA]
    return write(f"{rater}.csv", "\n".join(rows))


def total(results, figure):
    return sum(own["fluency"][figure] for own in results["results"].values())


def test_items_that_one_rater_left_still_count(make, tally, write, caplog):
    key = make("pairwise", 3)
    whole = answer_all(write, key, "synthetic-1", range(1, 7), True)
    results = tally(whole, answer_all(write, key, "synthetic-2", range(1, 5), False))
    assert [total(results, x) for x in ("win", "lose", "tie")] == [2, 0, 4]
    assert total(results, "items_with_that_many") == 4
    assert results["answered"] == {"synthetic-1": 18, "synthetic-2": 12}
    [warning] = results["warnings"]
    assert "(6 by 1, 12 by 2)" in warning and warning in caplog.text


def test_raters_who_split_the_work_are_complete(make, tally, write):
    key = make("pairwise", 3)
    one = answer_all(write, key, "synthetic-1", [1, 2, 3, 4], True)
    results = tally(one, answer_all(write, key, "synthetic-2", [5, 6], True))
    assert (total(results, "win"), results["unanswered"], results["warnings"]) == (6, 0, [])
    assert tally(one)["warnings"] == ["6 of 18 questions have no answer from any rater"]


@pytest.mark.parametrize("content", ["", "study,rater,item,criterion,answer\n"])
def test_an_empty_file_is_named_and_stops_nothing(make, tally, write, content):
    key, empty = make("pairwise", 3), write("empty.csv", content)
    results = tally(empty, answer_all(write, key, "synthetic-1", range(1, 7), True))
    assert total(results, "win") == 6 and results["warnings"] == [f"{empty} holds no answers"]
    with pytest.raises(UserError, match=r"no answers in .*empty\.csv"):
        tally(empty)


def test_one_set_of_answers_under_two_names_is_noticed(make, tally, write):
    key = make("pairwise", 3)
    files = [answer_all(write, key, f"synthetic-{n}", range(1, 7), n < 3) for n in (1, 2, 3)]
    [warning] = tally(*files)["warnings"]
    assert "'synthetic-1' and 'synthetic-2' gave the same answer to all 18" in warning


@pytest.fixture
def shown(write, tmp_path):
    def shown(context, one, other, *flags):
        files = write("one.txt", f"{one}\n"), write("other.txt", f"{other}\n")
        flags += f"--contexts={write('c.txt', context)}", f"--output={tmp_path}/page.html"
        main(["make", *map(str, files), *flags])
        page = (tmp_path / "page.html").read_text()
        [item] = json.loads(re.search("const study = (.*);", page)[1])["items"]
        return item["context"], sorted(item["texts"])

    return shown


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("then , bill saw paris .", "Then, Bill saw Paris.", "Then, Bill saw Paris."),
        ("so, i said he won .", "So , I said he won .", "So, I said he won."),
        ("he did n't . i can not !", "He didn’t. I cannot!", "He didn't. I cannot!"),
        ("it was `` $ 5 `` .", "It was “$5”.", 'It was "$5".'),
        ("[MALE] 's cafe\u0301 shut .", "Bill's café shut.", "Bill's café shut."),
        ("he met zork .", "He met Zork.", "He met zork."),
        ("He met Zork .", "He met Zork.", "He met Zork."),
    ],
)
def test_all_texts_are_shown_in_one_form(shown, caplog, one, other, expected):
    found = shown("Bill flew to Paris .\tHe paid a bill , at last .", one, other)
    assert found == ("Bill flew to Paris. He paid a bill, at last.", [expected, expected])
    assert "apart" not in caplog.text


def test_a_context_in_a_corpus_form_is_made_ordinary(shown):
    name, rest = shown("[MALE] 's dog and i ran .", "a .", "b .")[0].split("'")
    assert name in NEW_NAMES["[MALE]"] and rest == "s dog and I ran."


@pytest.mark.parametrize(
    ("text", "flags", "mark"),
    [
        ("then, it fell.", ["--as-given"], "no capitals"),
        ("Then , it fell.", ["--as-given"], "spaces before commas"),
        ("Then, it fell .", ["--as-given"], "spaces before full stops"),
        ("It did n't fall.", ["--as-given"], "split clitics"),
        ("[FEMALE] fell.", ["--as-given"], "name masks"),
        ("it <unk> fell .", [], "special tokens or markup"),
        ("it fell and", [], "no final punctuation"),
        ("a dog ran . it fell .", [], "the context repeated"),
        ("", [], "no text"),
    ],
)
def test_what_gives_a_system_away_is_warned_of(shown, caplog, text, flags, mark):
    _, texts = shown("A dog ran.", text, "Then, Sue fell.", *flags)
    [warning] = [message for message in caplog.messages if "apart" in message]
    assert f"{mark}: 1 of one, 0 of other" in warning
    assert text in texts or not flags
