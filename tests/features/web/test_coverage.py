import numpy as np
import pandas as pd
import pytest

from features.web import from_table
from tests.features.web.helpers import LINE, measure_degrees


def test_distances_are_nan_far_from_filaments():
    assert np.isnan(measure_degrees(from_table(LINE), 180, 0, 0.4))


@pytest.mark.parametrize("side", [0.2, 2.0])
@pytest.mark.parametrize(
    "missing",
    [
        lambda x, y: x > 15,
        lambda x, y: (x > 10) & (y > 10),
        lambda x, y: np.hypot(x - 10, y - 10) < 5,
    ],
    ids=["edge", "corner", "hole"],
)
def test_distances_are_nan_outside_coverage(side, missing):
    """The filaments are a square lattice, less a part; x and y count its cells."""
    along, across = (grid.ravel() for grid in np.meshgrid(np.arange(0, 20.01, 0.1), np.arange(21)))
    x, y = np.r_[along, across], np.r_[across, along]
    lattice = pd.DataFrame({"ra": (x - 10) * side % 360, "dec": (y - 10) * side})
    u, v = np.random.default_rng(0).uniform(0, 20, (2, 2000))
    galaxies = (u - 10) * side % 360, (v - 10) * side, np.full(2000, 0.05)
    full_distances = from_table(lattice).distances(*galaxies)["dist_filament"]
    partial_distances = from_table(lattice[~missing(x, y)]).distances(*galaxies)["dist_filament"]
    assert full_distances.notna().mean() > 0.98
    assert partial_distances[missing(u, v)].isna().mean() > 0.9
    assert np.isclose(partial_distances, full_distances)[~missing(u, v)].mean() > 0.95
