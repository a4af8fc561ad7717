"""Constants and data generators that several test modules share."""

from dataclasses import replace

import numpy as np
import pandas as pd

from starmass import Settings
from starmass.pipeline.fit import build_study

BANDS = [f"modelMag_{band}" for band in "ugriz"]


BOUND_COLUMNS = ["estimate", "lower", "upper"]


def simulate_survey(n, seed, redshifts=(0.1, 0.12)):
    """Simulated fluxes in three bands; mass follows the absolute magnitude and one colour."""
    rng = np.random.default_rng(seed)
    z, absolute, colour = rng.uniform(*redshifts, n), rng.normal(-20, 1, n), rng.normal(0.7, 0.2, n)
    r = absolute + 5 * np.log10(z * (1 + 0.775 * z)) + 43.2
    mass = 10 - 0.4 * (absolute + 20) + 1.2 * (colour - 0.7) + rng.normal(0, 0.1, n)
    magnitudes = {"G": r + colour, "R": r, "W1": r - rng.normal(0.5, 0.2, n)}
    fluxes = {f"FLUX_{band}": 10 ** (9 - 0.4 * values) for band, values in magnitudes.items()}
    ids = [f"S{seed}-{k}" for k in range(n)]
    return pd.DataFrame({"id": ids, "redshift": z, "logmstar": mass, **fluxes})


def replace_columns(study, **columns):
    return build_study(replace(study.catalog, table=study.table.assign(**columns)), Settings())
