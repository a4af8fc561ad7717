"""Simulated columns and tables shared by the catalogue tests."""

import numpy as np
import pandas as pd

from starmass.catalog import build_catalog

FILLERS = {
    "blank": lambda values, rng: np.nan,
    "zero": lambda values, rng: 0,
    "code": lambda values, rng: -9.0,
    "median": lambda values, rng: np.median(values),
    "jittered": lambda values, rng: np.median(values) + rng.normal(0, 1e-3, len(values)),
    "shuffled": lambda values, rng: rng.permutation(values),
    "far off": lambda values, rng: values - 5 * values.std(),
    "mostly blank": lambda values, rng: np.where(rng.random(len(values)) < 0.3, values, np.nan),
    "partly zero": lambda values, rng: np.where(rng.random(len(values)) < 0.6, values, 0),
}


def draw_survey(rng, n=400, missing_fraction=0.3):
    """Return a clean table, in which faint galaxies lack a mass more often, and every mass."""
    r, colour = rng.normal(19.5, 0.6, n), rng.normal(1.4, 0.2, n)
    mass = 10.8 - 0.4 * (r - 19.5) + 0.6 * (colour - 1.4) + rng.normal(0, 0.15, n)
    is_missing = rng.random(n) < 2 * missing_fraction / (1 + np.exp(-2 * (r - 19.5)))
    columns = {"id": [f"G{k}" for k in range(n)], "logMass": np.where(is_missing, np.nan, mass)}
    columns |= {"ra": rng.uniform(150, 210, n), "dec": rng.uniform(0, 40, n)}
    columns |= {"z": rng.uniform(0.05, 0.2, n), "d_fil": rng.gamma(2, 5, n)}
    return pd.DataFrame(columns | {"gmag": r + colour, "rmag": r}), mass


def draw_mass_derived_column(table, mass, filler, rng):
    values = rng.choice([-2, 0.5, 1]) * (mass + rng.normal(0, 0.04, len(mass))) + rng.normal(0, 5)
    return np.where(table["logMass"].isna(), FILLERS[filler](values, rng), values)


RNG = np.random.default_rng(0)
LOG_MASS, NOISE, OTHER = RNG.normal(10.5, 0.5, 200), RNG.normal(size=200), RNG.normal(size=200)
REDSHIFT = RNG.uniform(0.1, 0.2, 200)
DISTANCE, RA = RNG.gamma(2, 5, 200), RNG.uniform(150, 210, 200)


def build_from_columns(columns, **options):
    return build_catalog(pd.DataFrame(columns), "a.csv", **options)
