import numpy as np
import pytest

from features.web.slices import iter_redshift_slices


@pytest.mark.parametrize(
    ("low", "high", "edges"),
    [
        (0.46, 0.465, [(0.46, 0.47)]),
        (0.4, 0.401, [(0.4, 0.405)]),
        (0.4025, 0.4075, [(0.4, 0.41)]),
        (0.3995, 0.4105, [(0.395, 0.405), (0.405, 0.415)]),
        (0.14, 0.1549, [(0.14, 0.145), (0.145, 0.15), (0.15, 0.155)]),
    ],
)
def test_iter_redshift_slices_aligns_edges_and_merges_partial_slices(low, high, edges):
    z = np.linspace(low, high, 301)
    slices = list(iter_redshift_slices(z, 0.005))
    assert [(a, b) for a, b, _ in slices] == edges
    assert sum(len(rows) for *_, rows in slices) == 301
    assert all(((z[rows].round(9) >= a) & (z[rows].round(9) < b)).all() for a, b, rows in slices)
