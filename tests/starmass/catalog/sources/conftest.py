import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def galaxies():
    """300 simulated galaxies with 19-digit ids, two fluxes, a mass and a star-formation rate."""
    rng, n = np.random.default_rng(0), 300
    mass, redshift = rng.normal(10, 0.5, n), rng.uniform(0.02, 0.06, n)
    flux = 10 ** (mass - 10 + rng.normal(0, 0.15, n)) / redshift**2
    columns = {"objid": 1237648720693755918 + rng.permutation(10 * n)[:n]}
    columns |= {
        "ra": rng.uniform(150, 160, n),
        "dec": rng.uniform(0, 10, n),
        "cz": 299792.458 * redshift,
    }
    columns |= {"flux_g": flux * rng.uniform(0.4, 0.8, n), "flux_r": flux, "logmstar": mass}
    columns |= {"SFR": rng.normal(-1, 0.8, n), "dist_filament": rng.lognormal(0.5, 1, n)}
    return pd.DataFrame(columns)


@pytest.fixture
def write_csv(tmp_path):
    def write_table(table, name):
        table.to_csv(path := tmp_path / f"{name}.csv", index=False)
        return str(path)

    return write_table
