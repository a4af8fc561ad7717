"""Between redshift and distance, in any astropy cosmology."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.interpolate import CubicSpline

if TYPE_CHECKING:
    from astropy.cosmology import FLRW

type Cosmology = FLRW | None  # None stands for Planck15

MAX_REDSHIFT = 20


def is_redshift(values: np.ndarray) -> np.ndarray:
    """Mark the values that can be a galaxy's cosmological redshift."""
    return (values > 0) & (values < MAX_REDSHIFT)


def compute_angular_diameter_distance(
    redshift: np.ndarray, cosmology: Cosmology = None
) -> np.ndarray:
    """Return the angular-diameter distance in Mpc; NaN for no redshift."""
    return _interpolate_distance("angular_diameter_distance", redshift, cosmology)


def compute_comoving_distance(redshift: np.ndarray, cosmology: Cosmology = None) -> np.ndarray:
    """Return the comoving distance in Mpc; NaN for no redshift."""
    return _interpolate_distance("comoving_distance", redshift, cosmology)


def distance_to_redshift(distance: np.ndarray, cosmology: Cosmology = None) -> np.ndarray:
    """Return the redshift at each comoving distance in Mpc."""
    grid = np.geomspace(1e-6, MAX_REDSHIFT - 1e-6, 400)
    return CubicSpline(compute_comoving_distance(grid, cosmology), grid)(distance)


def _interpolate_distance(method: str, redshift: np.ndarray, cosmology: Cosmology) -> np.ndarray:
    from astropy.cosmology import Planck15  # slow to import

    is_valid = is_redshift(redshift)
    grid = np.linspace(0, np.log1p(redshift[is_valid].max(initial=0.1)), 64)
    distances = getattr(cosmology or Planck15, method)(np.expm1(grid)).to_value("Mpc")
    return CubicSpline(grid, distances)(np.log1p(np.where(is_valid, redshift, np.nan)))
