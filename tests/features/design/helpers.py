"""Synthetic data and measurements that several test modules share."""

import numpy as np
import pandas as pd

from features import FeatureMap, FeatureSpec


def simulate_galaxies(n=400, seed=0):
    rng = np.random.default_rng(seed)
    r, dust = rng.normal(19, 0.5, n), rng.uniform(0.02, 0.3, n)
    table = {"ra": rng.uniform(-20, 20, n) % 360, "dec": rng.uniform(-10, 10, n)}
    for step, band in enumerate("ugriz"):
        table[f"extinction_{band}"] = dust * (5 - step) / 3
        table[f"modelMag_{band}"] = r + (2 - step) * 0.7 + rng.normal(0, 0.1, n)
    return pd.DataFrame(
        table | {"size": rng.lognormal(0, 1.5, n), "x": rng.normal(size=n), "d": rng.random(n)}
    )


def fit_feature_map(table, **options):
    covariates = tuple(name for name in table if name not in ("ra", "dec", "d"))
    position = ("ra", "dec") if "ra" in table else None
    linear = ("d",) if "d" in table else ()
    return FeatureMap.fit(table, FeatureSpec(covariates, linear, position, **options))


def get_design_column(table, name, **options):
    features = fit_feature_map(table, **options)
    return features.transform(table)[:, features.index(name)]
