import grain
import numpy as np
import pytest

from common.data.loader import ShuffledBatches


@pytest.mark.parametrize("size", [1, 4, 60])
def test_each_epoch_is_a_new_order_of_every_story(size):
    def epochs(seed):
        return np.reshape(list(ShuffledBatches(30, size, seed, range(60 // size))), (2, 30))

    assert (np.sort(epochs(1)) == np.arange(30)).all()
    assert (epochs(1)[0] != epochs(1)[1]).any() and (epochs(1) != epochs(2)).any()


@pytest.mark.parametrize(
    ("stories", "seed"),
    [(1, 0), (2, 5), (176, 42), (4800, 2**31 - 1), (65536, 3), (65538, 3), (272_600, 42)],
)
def test_the_order_is_grains(stories, seed):
    """Which released runs took their stories from."""
    theirs = grain.MapDataset.range(stories).shuffle(seed).repeat().batch(64)
    steps = range(stories // 64, stories // 64 + 2)  # Across the end of an epoch.
    ours = ShuffledBatches(stories, 64, seed, steps)
    np.testing.assert_array_equal(list(ours), [theirs[step] for step in steps])


def test_no_story_is_lost_at_one_more_than_a_power_of_four():
    (epoch,) = ShuffledBatches(65537, 65537, 0, range(1))
    assert (np.sort(epoch) == np.arange(65537)).all()
