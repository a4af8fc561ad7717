"""From positions in three dimensions to filaments, knots and modes."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from features.errors import TooSparseError
from features.geometry.groups import label_components
from features.geometry.redshift import Cosmology
from features.geometry.volume import (
    BoxVolume,
    SurveyVolume,
    Volume,
    find_finite_rows,
    to_box_positions,
    to_comoving_positions,
    wrap_positions,
)
from features.web.density import FixedPoints
from features.web.field import TracerField
from features.web.knots import find_knots
from features.web.neighbours import compute_thinning_mask
from features.web.ridges import find_modes, follow_ridges
from features.web.segments import link_points
from features.web.spatial_web import SpatialWeb
from features.web.tracers import Tracers

SEED_SPACING = 0.7  # bandwidths
SEED_DENSITY = 0.7  # of the density that a ridge needs
MIN_RIDGE_POINTS = 3
NO_RIDGE_MESSAGE = (
    "No ridge stands out among these positions in three dimensions: they show no cosmic web, are "
    "too sparse, or have rough redshifts. Use a denser survey, or trace in slices."
)


def trace_3d(
    ra: ArrayLike,
    dec: ArrayLike,
    redshift: ArrayLike,
    *,
    bandwidth: float | None = None,
    cosmology: Cosmology = None,
    tracers: str = "galaxies",
) -> SpatialWeb:
    """Trace the cosmic web of a redshift survey in comoving space.

    The members of each friends-of-friends group (`groups.find_groups`) take its mean distance,
    which removes the fingers of god. The density is a Gaussian kernel estimate whose bandwidth
    follows the mean separation, so the web coarsens where the survey thins out. Seeds among the
    galaxies move to ridges of the log density, which are followed both ways in steps of 0.4
    bandwidths. A ridge needs three points, and a density 3.6 √m above the mean count m under the
    kernel: by default, 4.6 times the mean density. Where the mean separation is over 35 Mpc,
    galaxies get no distance.

    Parameters
    ----------
    ra, dec : array_like of shape (n,)
        Degrees.
    redshift : array_like of shape (n,)
        Spectroscopic.
    bandwidth : float, optional
        Comoving Mpc at the median galaxy: 0.2 to 2 mean separations, and by default 0.4.
    cosmology : astropy.cosmology.FLRW, default Planck15
    tracers : {"galaxies", "groups"}
        With "groups", each group of `haloes.find_haloes` is one point at its centre, so a lone
        cluster raises no ridge. Mean separations are then those of the groups, and a ridge needs
        3 √m.

    Returns
    -------
    CosmicWeb

    Raises
    ------
    TooSparseError
        With under 100 positions, a mean separation over 35 Mpc at the median galaxy, or no ridge.
    """
    positions = to_comoving_positions(ra, dec, redshift, cosmology)
    finite = positions[find_finite_rows(positions)]
    web = _trace_volume(finite, SurveyVolume(finite), tracers, bandwidth, len(positions))
    return replace(web, cosmology=cosmology)


def trace_box(
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike,
    *,
    period: float | None = None,
    bandwidth: float | None = None,
    tracers: str = "galaxies",
) -> SpatialWeb:
    """Trace the cosmic web of a simulation box in real space, as `trace_3d` does in a survey.

    Parameters
    ----------
    x, y, z : array_like of shape (n,)
        Mpc.
    period : float, optional
        The side of the box, if it is periodic.
    bandwidth : float, optional
        Mpc: 0.2 to 2 mean separations, and by default 0.4.
    tracers : {"galaxies", "groups"}

    Returns
    -------
    CosmicWeb
        Its `box_distances(x, y, z)` measures galaxies against it.
    """
    positions = to_box_positions(x, y, z, period)
    finite = positions[find_finite_rows(positions)]
    return _trace_volume(finite, BoxVolume(finite, period), tracers, bandwidth, len(positions))


def retrace_volume(web: SpatialWeb, positions: np.ndarray) -> SpatialWeb:
    """Trace other (n, 3) positions in the same volume, with the options that gave `web`."""
    assert web.traced_on and web.tracers
    tracers = Tracers(positions, web.tracers.volume, web.tracers.kind)
    return replace(_trace_field(TracerField(tracers, web.traced_on.scale)), cosmology=web.cosmology)


def _trace_volume(
    finite: np.ndarray, volume: Volume, kind: str, bandwidth: float | None, row_count: int
) -> SpatialWeb:
    tracers = Tracers(finite, volume, kind)
    web = _trace_field(TracerField.from_bandwidth(tracers, bandwidth))
    note = f"{row_count - len(finite):,} rows with no position or redshift were not traced on."
    notes = (note,) if row_count > len(finite) else ()
    return replace(web, notes=notes, is_detected=kind != "groups" or tracers.is_clustered())


def _trace_field(field: TracerField) -> SpatialWeb:
    tracers, volume, period = field.tracers, field.volume, field.volume.period
    density = field.build_density()

    def is_accepted(ends: FixedPoints) -> np.ndarray:
        return field.is_dense(ends) & (volume.contains(ends.points) if period else True)

    seeds = tracers.points[
        compute_thinning_mask(
            tracers.points, SEED_SPACING * field.compute_bandwidths(tracers.points)
        )
    ]
    seeds = seeds[density.evaluate(seeds) > SEED_DENSITY * field.compute_min_ridge_density()]
    points = wrap_positions(follow_ridges(density, seeds, is_accepted), period)
    if len(points):
        links = link_points(
            points, 2.5 * density.spacing * field.compute_bandwidths(points), period
        )
        labels = label_components(links, len(points))
        is_long = np.bincount(labels)[labels] >= MIN_RIDGE_POINTS
        points, links = points[is_long], (np.cumsum(is_long) - 1)[links[is_long[links[:, 0]]]]
    if not len(points):
        raise TooSparseError(NO_RIDGE_MESSAGE)
    knots = find_knots(points, field.compute_bandwidths(points), period)
    modes = wrap_positions(find_modes(density, points, is_accepted), period)
    return SpatialWeb(
        points,
        links,
        knots,
        modes,
        on_sky=isinstance(volume, SurveyVolume),
        period=period,
        tracer_kind=tracers.kind,
        traced_on=field,
        tracers=tracers,
    )
