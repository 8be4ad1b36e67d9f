import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

from common.inference.reranking import Reranker, agreement

TEXTS = [
    "he ran home . he slept .",
    "he ran home . he ate .",
    "he ran off . he ate .",
    "cats fly .",
]


def choose(texts, plan=None):
    reranker = Reranker(lambda ids: texts[ids[0]], plan and [plan])
    return texts[reranker(0, np.arange(len(texts))[:, None])]


def test_agreement_is_the_mean_of_rouge_1_and_2_with_the_others():
    score = RougeScorer(["rouge1", "rouge2"]).score
    expected = [
        np.mean([x.fmeasure for other in TEXTS if other != own for x in score(other, own).values()])
        for own in TEXTS
    ]
    assert agreement(TEXTS) == pytest.approx(expected)


def test_the_most_central_text_wins():
    assert choose(TEXTS) == "he ran home . he ate ."


def test_carrying_out_the_plan_outweighs_a_little_agreement():
    assert choose(TEXTS, ["ran off"]) == "he ran off . he ate ."


def test_an_empty_text_wins_only_if_all_are():
    assert choose(["", "a", "b"]) == "a"
    assert choose(["", ""]) == ""
