import numpy as np
import pytest

from common.data.packing import Grid, balance, choose_shapes, fit


@pytest.mark.parametrize("seed", range(20))
def test_every_story_is_placed_once_and_fits(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 300, (rng.integers(1, 300), 3))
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


@pytest.mark.parametrize(("rows", "mean"), [(65, [53, 14, 15]), (128, [12, 15, 28, 200])])
def test_trading_in_groups_pads_at_most_two_points_more_than_among_all_rows(
    monkeypatch, rows, mean
):
    batches = np.random.default_rng(0).normal(
        mean, np.multiply(mean, 0.2), (5, 4 * rows, len(mean))
    )

    def padding():
        needs = [balance(lengths.astype(int), Grid(rows, 4))[1] for lengths in batches]
        return 1 - batches.astype(int).sum((0, 1)) / (rows * np.sum(needs, axis=0))

    in_groups = padding()
    monkeypatch.setattr("common.data.packing._GROUP", rows)
    assert 0 < (in_groups - padding()).max() < 0.02
