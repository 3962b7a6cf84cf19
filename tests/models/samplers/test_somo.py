import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from skewtune.models.samplers import somo


def test_a_cell_is_kept_where_the_class_has_half_of_the_rows():
    cells = np.array([0, 0, 1, 1, 1, 2, 5])
    kept = somo.find_dominated_cells(cells, np.array([1, 0, 1, 0, 0, 0, 1], dtype=bool))
    assert {cell: rows.tolist() for cell, rows in kept.items()} == {0: [0], 5: [6]}


def test_density_is_rows_over_squared_mean_distance():
    clusters = [np.array(rows)[:, None] for rows in ([0.0, 1, 3], [0.0, 4], [7.0])]
    assert_allclose(somo.compute_densities(clusters), [3 / 4, 2 / 16, 3 / 4])


def test_adjacent_cells_share_an_edge_and_do_not_wrap():
    assert somo.find_adjacent_cells([1, 2, 3, 5], side=3) == [(0, 1), (1, 3)]


def test_allocation_preserves_the_total():
    assert_array_equal(somo.allocate_samples(np.ones(3), 10), [3, 4, 3])


def test_sparse_cells_get_more_and_a_fifth_lies_between_cells(monkeypatch):
    # Two adjacent cells of two rows, of widths 1 and 2, so their density ratio is 4.
    cells = np.array([0, 0, 1, 1, 3, 3, 3, 3, 3])
    monkeypatch.setattr(somo, "_assign_cells", lambda *_: cells)
    x = np.array([0.0, 1, 1e6, 1e6 + 2, *[-5] * 5])[:, None]
    sampler = somo.SOMO(sampling_strategy={1: 104}, grid_side=2, random_state=0)
    new_rows = sampler.fit_resample(x, (cells < 3).astype(int))[0][9:]
    assert_array_equal(np.histogram(new_rows, [0, 1, 1e6, 1e6 + 2])[0], [16, 20, 64])
