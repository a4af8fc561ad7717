from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from features.geometry.sphere import normalize_vectors, to_ra_dec, to_unit_vectors
from features.web import trace_3d
from tests.features.web.helpers import POSITION_COLUMNS


@pytest.fixture(scope="session")
def sdss_slice(shared_data):
    """The slice of Zhang et al., with their ridge points and modes as unit vectors."""
    directory = shared_data / "filaments"
    ridges, modes = (
        to_unit_vectors(*pd.read_csv(directory / f"{name}_z046.csv").to_numpy().T)
        for name in ("dirscms_filaments", "dms_modes")
    )
    galaxies = pd.read_csv(directory / "SDSS_gal_z046_rs.survey_ascii", sep=" ")
    return SimpleNamespace(galaxies=galaxies, ridges=ridges, modes=modes, directory=directory)


@pytest.fixture(scope="session")
def make_star_survey():
    """Three straight filaments, `arm` degrees long, that meet in a cluster at (ra, dec)."""

    def simulate(ra=180.0, dec=20.0, arm=10.0, n=4000, seed=0):
        rng = np.random.default_rng(seed)
        rotation = Rotation.from_euler("yz", [-dec, ra], degrees=True)

        def to_sky(offsets):
            flat = np.radians(arm) * offsets
            return rotation.apply(normalize_vectors(np.column_stack([np.ones(len(offsets)), flat])))

        angles = np.radians([10, 130, 250])
        arms = np.column_stack([np.cos(angles), np.sin(angles)])
        along = rng.random((n, 1)) * (rng.random((n, 1)) > 0.05)
        galaxies = to_sky(along * rng.choice(arms, n) + rng.normal(0, 0.015, (n, 2)))
        spine = to_sky((np.linspace(0.15, 0.9, 300)[:, None, None] * arms).reshape(-1, 2))
        centre = to_sky(np.zeros((1, 2)))
        return SimpleNamespace(sky=to_ra_dec(galaxies), spine=spine, centre=centre)

    return simulate


@pytest.fixture(scope="session")
def traced_survey(shared_data):
    """One of the surveys that no constant was chosen on, and its web."""
    table, truth = (pd.read_csv(shared_data / f"nbody/5007_1{k}.csv.gz") for k in ("", ".truth"))
    columns = table[POSITION_COLUMNS].to_numpy().T
    return table.merge(truth), columns, trace_3d(*columns)
