"""Synthetic data and measurements that several test modules share."""

import numpy as np
import pandas as pd
from astropy.cosmology import Planck15

from features.geometry.redshift import distance_to_redshift
from features.geometry.sphere import to_ra_dec

LINE = pd.DataFrame({"ra": np.arange(-5, 5.1, 0.5) % 360, "dec": 0.0})


def measure_degrees(web, ra, dec, z, column="dist_filament"):
    result = web.distances([ra], [dec], [z])[column][0]
    return np.degrees(result / Planck15.angular_diameter_distance(z).value)


POSITION_COLUMNS = ["ra", "dec", "redshift"]


def simulate_filaments(seed=0):
    """In a box of 100 Mpc: a filament of 100 Mpc along x, one of 40 along z, and a field."""
    rng = np.random.default_rng(seed)
    long = np.column_stack([rng.uniform(0, 100, 1500), rng.normal([0, 30], 0.5, (1500, 2))])
    short = np.column_stack([rng.normal(60, 0.5, (600, 2)), rng.uniform(30, 70, 600)])
    return np.vstack([long, short, rng.uniform(0, 100, (2000, 3))])


def to_sky_columns(points):
    return np.array([*to_ra_dec(points), distance_to_redshift(np.linalg.norm(points, axis=1))])


def simulate_equatorial_filament(n=5000, seed=0):
    """One filament along the equator, from RA 350° to 10°."""
    rng = np.random.default_rng(seed)
    return rng.uniform(-10, 10, n) % 360, rng.normal(0, 0.2, n)
