import math

import pytest

from common.errors import UserError
from common.scoring.score import score, score_files


def test_a_pair_worked_by_hand():
    scores = score(["The cats sat."], ["the cat sat down ."])
    brevity = math.exp(1 - 5 / 4)
    assert scores["bleu1"] == pytest.approx(100 * brevity * 3 / 4)
    assert scores["bleu2"] == 0
    # Stemmed and without punctuation: 3 of 3 words against 3 of 4, and 2 of 2 pairs against 2 of 3.
    assert scores["rouge1"] == scores["rougeL"] == pytest.approx(100 * 6 / 7)
    assert scores["rouge2"] == pytest.approx(80)


def test_an_empty_prediction_is_counted_and_scores_zero():
    scores = score(["a b c d", ""], ["a b c d", "e f g h"])
    assert (scores["count"], scores["rouge1"]) == (2, 50)


def test_the_signature_tells_references_apart():
    signatures = [score(["a"], [reference])["signature"] for reference in ("A.", "a .", "b .")]
    assert signatures[0] == signatures[1] != signatures[2]


def test_mixed_forms_give_a_warning(caplog):
    score(["Tom didn't go."], ["[MALE] did n't go ."])
    assert "only the references have name masks" in caplog.text
    assert "only the references have split clitics" in caplog.text


def test_unequal_files_give_both_counts(write):
    with pytest.raises(UserError, match=r"has 2 lines but .* has 1"):
        score_files(write("p", "a\nb\n"), write("r", "a"))


@pytest.mark.slow
def test_the_published_endings_score_as_other_tools_found(real_data):
    scores = score_files(real_data / "outputs/shgn_published.txt", real_data / "roc/test.response")
    names = ["bleu1", "bleu2", "bleu3", "bleu4", "rouge1", "rouge2", "rougeL"]
    assert [round(scores[name], 2) for name in names] == [
        25.97,
        9.60,
        4.83,
        2.76,
        20.02,
        3.82,
        18.22,
    ]
