"""A clustered survey in which chosen rows have photometric redshift errors."""

import numpy as np
import pandas as pd

from features.geometry.redshift import compute_comoving_distance

ROW_COUNT = 6000
MAGNITUDE = np.random.default_rng(1).uniform(17.8, 19.8, ROW_COUNT)
IS_FAINT = MAGNITUDE > 19.4


def simulate_table(is_rough=False, redshift_name="redshift", **columns):
    rng = np.random.default_rng(0)
    centres = rng.uniform([100, -5, 0.06], [110, 5, 0.14], (ROW_COUNT // 4, 3))
    ra, dec, redshift = rng.normal(centres.repeat(4, axis=0), [0.012, 0.012, 0.0006]).T
    redshift += is_rough * rng.normal(0, 0.011, ROW_COUNT)
    modulus = 5 * np.log10(compute_comoving_distance(redshift) * (1 + redshift)) + 25
    redshift *= 299_792.458 if redshift_name == "cz" else 1
    log_mass = (4.65 + modulus - MAGNITUDE) / 2.5 + 0.3
    standard = {"ra": ra, "dec": dec, redshift_name: redshift, "logmstar": log_mass}
    return pd.DataFrame(standard | columns)
