"""Synthetic data and measurements that several test modules share."""

import numpy as np


def simulate_poisson_survey(n=12_000, seed=0):
    """A 12° by 5° field across RA 0, whose density falls a hundredfold with redshift."""
    rng = np.random.default_rng(seed)
    ra, dec = rng.uniform(-6, 6, n) % 360, rng.uniform(-2.5, 2.5, n)
    return ra, dec, 0.1 * rng.gamma(2, size=n) ** (2 / 3)
