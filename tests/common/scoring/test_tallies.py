import numpy as np
import pytest
import scipy.stats

from common.scoring.overlap import bleu
from common.scoring.tallies import averaged, intervals, p_values, value_of


def test_an_interval_is_scipys():
    values = np.random.default_rng(0).exponential(size=200)
    expected = scipy.stats.bootstrap([values], np.mean, method="percentile", rng=1)
    found = intervals({"x": averaged(values)})["x"]
    assert found == pytest.approx(expected.confidence_interval, abs=0.2 * expected.standard_error)


@pytest.mark.parametrize("shift", [0.0, 0.3, 0.8])
def test_a_p_value_is_that_of_scipys_exact_test(shift):
    rng = np.random.default_rng(0)
    a = 10 + rng.normal(size=12)
    b = a + shift + rng.normal(size=12)
    exact = scipy.stats.permutation_test(
        [a, b], lambda a, b, axis: np.mean(a - b, axis), permutation_type="samples"
    )
    found = p_values({"x": averaged(a)}, {"x": averaged(b)})["x"]
    assert found == pytest.approx(exact.pvalue, abs=0.015)


def test_bleu_is_tested_as_a_score_of_the_whole_corpus():
    rng = np.random.default_rng(0)
    a, b, references = (
        [list(rng.integers(4, size=n)) for n in rng.integers(3, 9, 8)] for _ in "abr"
    )
    texts = a + b

    def difference(*sides):
        rows = (bleu([texts[int(n)] for n in side], references)["bleu2"] for side in sides)
        return np.subtract(*(value_of("bleu2", x.sum(0)) for x in rows))

    exact = scipy.stats.permutation_test(
        np.arange(16).reshape(2, 8), difference, permutation_type="samples"
    )
    found = p_values(bleu(a, references), bleu(b, references))["bleu2"]
    assert found == pytest.approx(exact.pvalue, abs=0.015)
