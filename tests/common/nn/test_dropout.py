import jax
import numpy as np
import pytest

from common.nn.layers import Dropout

ONES = np.ones((512, 768), np.float32)


def dropped(seed):
    return np.asarray(Dropout(0.1).apply({}, ONES, rngs={"dropout": jax.random.key(seed)}))


def test_it_is_off_without_a_key():
    np.testing.assert_array_equal(Dropout(0.1).apply({}, ONES), ONES)


@pytest.mark.parametrize("seed", range(3))
def test_drops_are_as_frequent_as_asked_and_independent(seed):
    values = dropped(seed)
    np.testing.assert_allclose(np.unique(values), [0, 1 / 0.9], rtol=1e-6)
    mask, four_sigma = values == 0, 4 / np.sqrt(ONES.size)
    assert abs(mask.mean() - 0.1) < 0.3 * four_sigma
    others = [np.roll(mask, shift) for shift in (1, 2, 64, 768, 65536)] + [dropped(seed + 1) == 0]
    for other in others:
        assert abs(np.corrcoef(mask.ravel(), other.ravel())[0, 1]) < four_sigma
    # Each feature's rate scatters as a binomial's does: neither more nor less.
    assert mask.mean(0).std() == pytest.approx(0.3 / np.sqrt(512), rel=0.1)
