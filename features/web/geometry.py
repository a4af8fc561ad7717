"""Whether a web lies in slices of redshift or in three dimensions."""

import numpy as np
from numpy.typing import ArrayLike

from features.errors import FeatureError
from features.geometry.redshift import Cosmology, distance_to_redshift
from features.geometry.volume import (
    SurveyVolume,
    compute_mean_separation,
    find_finite_rows,
    to_comoving_positions,
)
from features.web.field import DEFAULT_BANDWIDTH_SCALE, MAX_SEPARATION_MPC

GEOMETRIES = ("auto", "3d", "slices")
MIN_DEPTH = 5.0  # mean separations
MAX_REDSHIFT_STEP = 0.0015


def choose_geometry(
    ra: ArrayLike, dec: ArrayLike, redshift: ArrayLike | None, *, cosmology: Cosmology = None
) -> str:
    """Return whether a survey is better traced by `trace_3d` or, in slices, by `trace`.

    On N-body surveys, three dimensions rank the true distances better at every density and depth,
    but in a thin shell they lose the filaments that leave it, and distances come out too long. So
    they need the middle 98% of the galaxies to span 5 mean separations in distance, of at most
    35 Mpc each, and redshifts that are not rounded to steps of over 0.0015.

    Parameters
    ----------
    ra, dec : array_like of shape (n,)
        Degrees.
    redshift : array_like of shape (n,), or None
    cosmology : astropy.cosmology.FLRW, default Planck15

    Returns
    -------
    {"3d", "slices"}
    """
    if redshift is None:
        return "slices"
    positions = to_comoving_positions(ra, dec, redshift, cosmology)
    rows = find_finite_rows(positions)
    try:
        survey = SurveyVolume(positions[rows])
    except FeatureError:
        return "slices"
    separation = np.median(compute_mean_separation(survey, positions[rows]))
    depth = np.ptp(np.quantile(np.linalg.norm(positions[rows], axis=1), [0.01, 0.99]))
    step = np.median(np.diff(np.unique(np.asarray(redshift, dtype=float)[rows])))
    is_3d = (
        separation <= MAX_SEPARATION_MPC
        and depth >= MIN_DEPTH * separation
        and step <= MAX_REDSHIFT_STEP
    )
    return "3d" if is_3d else "slices"


def compute_redshift_resolution(
    ra: ArrayLike,
    dec: ArrayLike,
    redshift: ArrayLike,
    bandwidth: float | None,
    cosmology: Cosmology,
) -> float:
    """Return the redshift interval that the 3-D `bandwidth` in Mpc spans at the median galaxy."""
    positions = to_comoving_positions(ra, dec, redshift, cosmology)
    positions = positions[find_finite_rows(positions)]
    if bandwidth is None:
        bandwidth = DEFAULT_BANDWIDTH_SCALE * float(
            np.median(compute_mean_separation(SurveyVolume(positions), positions))
        )
    distance = np.median(np.linalg.norm(positions, axis=1))
    return float(np.ptp(distance_to_redshift(distance + np.array([0, bandwidth]), cosmology)))


def check_geometry(geometry: str, has_depth: bool) -> str:
    """Return "3d" or "slices" for supplied filaments, whose points may each have a depth."""
    if geometry not in GEOMETRIES:
        raise FeatureError(f"The geometry must be auto, 3d or slices, not {geometry}.")
    if geometry == "3d" and not has_depth:
        raise FeatureError(
            "These filaments lie on the sky, with no depth for each point, so they give no "
            "distances in three dimensions. Use the slices geometry."
        )
    return "3d" if has_depth and geometry != "slices" else "slices"
