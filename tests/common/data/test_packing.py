import numpy as np
import pytest

from common.data.examples import pack_target, pack_tokens
from common.data.loader import shuffled_batches
from common.data.packing import Grid, balance, choose_shapes, fit
from common.errors import UserError


def test_a_row_worked_by_hand():
    tokens, labels, scored = pack_target(
        [[np.array([2, 0, 7, 2]), np.array([2, 0, 2])], []], 6, 9, 2
    )
    assert tokens.ids.tolist() == [[2, 0, 7, 2, 0, 0], [0] * 6]
    assert tokens.positions[0].tolist() == [0, 1, 2, 0, 1, 0]
    assert tokens.segments.tolist() == [[1, 1, 1, 2, 2, 0], [0] * 6]
    assert labels[scored].tolist() == [7, 2, 2]


def test_an_id_past_the_vocabulary_is_refused():
    with pytest.raises(UserError, match=r"ids \[9\] are outside the vocabulary of 9"):
        pack_tokens([[np.array([8, 9])]], 4, 9)


@pytest.mark.parametrize("seed", range(20))
def test_every_story_is_placed_once_and_fits(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 300, (rng.integers(1, 70), 3))
    grid = Grid.holding(len(lengths), rng.integers(1, 9), row_multiple=rng.integers(1, 9))
    places, need = balance(lengths, grid)
    assert sorted(places[places >= 0]) == list(range(len(lengths)))
    assert (np.max([lengths[row[row >= 0]].sum(0) for row in places], axis=0) == need).all()
    assert (need <= fit(np.array([[8, 8, 8], [16, 8, 24]]), need)).all()


@pytest.mark.parametrize("batch_size", [16, 64])
def test_story_like_lengths_pack_with_little_padding(batch_size):
    batches = (
        np.random.default_rng(0).normal([53, 14, 15], [10, 3, 2], (200, batch_size, 3)).astype(int)
    )
    grid = Grid.holding(batch_size, 4)
    needs = np.array([balance(lengths, grid)[1] for lengths in batches])
    shapes = choose_shapes(needs, 3)
    used = np.array([fit(shapes, need) for need in needs])
    assert len(np.unique(used, axis=0)) <= 3
    assert 1 - batches[..., 0].sum() / (grid.rows * used[:, 0].sum()) < 0.1


def test_shapes_are_chosen_to_save_the_most():
    needs = np.array([[16, 8]] * 60 + [[24, 8]] * 39 + [[20, 64]])
    assert choose_shapes(needs, 1).tolist() == [[24, 64]]
    assert choose_shapes(needs, 2).tolist() == [[24, 8], [24, 64]]
    assert choose_shapes(needs, 5).tolist() == [[16, 8], [24, 8], [24, 64]]


@pytest.mark.parametrize("size", [1, 4, 60])
def test_each_epoch_is_a_new_order_of_every_story(size):
    def epochs(seed):
        steps = (range(step, step + 1) for step in range(60 // size))
        return np.reshape([shuffled_batches(30, size, seed, step)[0] for step in steps], (2, 30))

    assert (np.sort(epochs(1)) == np.arange(30)).all()
    assert (epochs(1) == epochs(1)).all()
    assert (epochs(1)[0] != epochs(1)[1]).any() and (epochs(1) != epochs(2)).any()
