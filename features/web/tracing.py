"""From positions on the sky to the filaments, knots and modes of each slice of redshift."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from features.errors import FeatureError, TooSparseError
from features.geometry.redshift import Cosmology, compute_angular_diameter_distance, is_redshift
from features.geometry.sphere import to_unit_vectors, to_validated_unit_vectors
from features.geometry.volume import SurveyVolume, find_finite_rows, to_comoving_positions
from features.web.bandwidth import choose_bandwidth, subsample_points
from features.web.density import FixedPoints, KernelDensity, bin_points, iter_in_threads
from features.web.kernel import GOAL_RIDGE
from features.web.knots import find_knots
from features.web.neighbours import compute_thinning_mask
from features.web.ridges import (
    RidgeFilter,
    build_trimmed_density,
    find_modes,
    follow_ridges,
    is_ridge,
)
from features.web.segments import link_points
from features.web.skeleton import Skeleton
from features.web.sliced_web import SlicedWeb, project_positions
from features.web.slices import SLICE_WIDTH, iter_redshift_slices
from features.web.tracers import Tracers, check_tracer_kind, exceeds_poisson, select_probes

TRIMMED_SEED_FRACTION = 0.15
NO_WEB_MESSAGE = (
    "These positions show no cosmic web: within their slices of redshift, the groups are no more "
    "clustered than random points, so any ridge among them would be noise."
)

SkyBounds = tuple[float, float, float, float]


def trace(
    ra: ArrayLike,
    dec: ArrayLike,
    redshift: ArrayLike | None = None,
    *,
    bandwidth: float | None = None,
    slice_width: float = SLICE_WIDTH,
    slice_offset: float = 0.0,
    seed_grid: SkyBounds | None = None,
    cosmology: Cosmology = None,
    progress: Callable[[int, int], None] | None = None,
    tracers: str = "galaxies",
) -> SlicedWeb:
    """Trace the web in slices of redshift, by the directional subspace-constrained mean shift.

    With bandwidth b, the density is a von Mises kernel estimate without the 20% least dense
    galaxies; in a dense slice, those within a cell of b/4 count as one weighted point. Seeds among
    the galaxies move to ridges of the log density, which are followed both ways in steps of b/5.
    A ridge point needs galaxies ahead of it and behind it, and a density of at least one galaxy, so
    ridges stop at the survey's edges. Modes come from the mean shift of the ridge points.

    Parameters
    ----------
    ra, dec : array_like of shape (n,)
        Degrees.
    redshift : array_like of shape (n,), optional
        Without it, all rows are one slice.
    bandwidth : float, optional
        Degrees, from 0.001 to 20. By default `bandwidth.choose_bandwidth` sets it in each slice.
    slice_width : float
        The width of a slice in redshift.
    slice_offset : float
        The shift of the slices' edges, as a fraction of their width, from 0 to under 1.
    seed_grid : (RA from, RA to, Dec from, Dec to), optional
        Follow the published recipe: seed from a 1° grid over this box, less its 15% least dense
        points, and keep where each seed ends, with no test of the footprint.
    cosmology : astropy.cosmology.FLRW, default Planck15
        Turns redshifts into distances.
    progress : callable, optional
        Gets the number of slices done, and their total.
    tracers : {"galaxies", "groups"}
        With "groups", each group of `haloes.find_haloes` is one point, in the slice of its mean
        redshift. Groups need redshifts: without them, and with `seed_grid`, galaxies serve.

    Returns
    -------
    CosmicWeb
        A slice that is too sparse is skipped with a note.

    Raises
    ------
    TooSparseError
        If every slice is too sparse, or the groups are no more clustered than random points.
    """
    points = to_validated_unit_vectors(ra, dec)
    is_usable = np.isfinite(points).all(axis=1)
    z = None if redshift is None else np.asarray(redshift, dtype=float)
    is_usable &= z is None or is_redshift(z)
    if not is_usable.any():
        raise FeatureError("No row has a position on the sky and, where given, a redshift over 0.")
    points, z = points[is_usable], None if z is None else z[is_usable]
    groups, sizes = None, np.ones(len(points), dtype=int)
    if check_tracer_kind(tracers) == "groups" and z is not None and not seed_grid:
        positions = to_comoving_positions(ra, dec, np.asarray(redshift), cosmology)
        positions = positions[find_finite_rows(positions)]
        with suppress(TooSparseError):  # each slice reports that below, with its own advice
            groups = Tracers(positions, SurveyVolume(positions, allow_flat=True), tracers)
            points, z = project_positions(groups.points, cosmology)
            sizes = np.bincount(groups.groups)
    slices = [(-np.inf, np.inf, np.arange(len(points)))]
    if z is not None:
        slices = list(iter_redshift_slices(z, slice_width, slice_offset))
    scales = compute_angular_diameter_distance(
        np.array([low / 2 + high / 2 for low, high, _ in slices]), cosmology
    )

    def trace_or_skip(index: int) -> Skeleton | TooSparseError:
        low, high, rows = slices[index]
        galaxies = points[rows][np.lexsort(points[rows].T)]  # the order of rows must not matter
        try:
            radians = choose_bandwidth(galaxies, bandwidth, scales[index])
            skeleton = _trace_slice(galaxies, radians, seed_grid)
            return replace(skeleton, z_low=low, z_high=high, galaxy_count=int(sizes[rows].sum()))
        except TooSparseError as error:
            return error

    results = []
    for result in iter_in_threads(trace_or_skip, range(len(slices))):
        results.append(result)
        if progress:
            progress(len(results), len(slices))

    skeletons = tuple(result for result in results if isinstance(result, Skeleton))
    if not skeletons:
        largest = max(range(len(slices)), key=lambda index: len(slices[index][2]))
        low, high, _ = slices[largest]
        prefix = f"Even in the fullest slice, {low:g} ≤ z < {high:g}: " if len(slices) > 1 else ""
        raise TooSparseError(f"{prefix}{results[largest]}")
    # Projection dilutes the clustering in thick slices, and edges do in narrow ones.
    if groups and not (_is_clustered(skeletons, groups) or groups.is_clustered()):
        raise TooSparseError(NO_WEB_MESSAGE)
    notes = []
    if not is_usable.all():
        notes.append(
            f"{(~is_usable).sum():,} rows with no position or redshift were not traced on."
        )
    if skipped := len(slices) - len(skeletons):
        notes.append(f"{skipped} of {len(slices)} redshift slices are too sparse to trace.")
    return SlicedWeb(skeletons, notes=tuple(notes), cosmology=cosmology, tracers=groups)


def retrace_slices(web: SlicedWeb, positions: np.ndarray) -> SlicedWeb:
    """Trace other (n, 3) comoving positions in the slices of `web`, at its bandwidths."""
    groups = web.tracers and Tracers(positions, web.tracers.volume, web.tracers.kind)
    points, z = project_positions(groups.points if groups else positions, web.cosmology)
    skeletons = []
    for old in web.slices:
        assert old.bandwidth
        galaxies = points[(z >= old.z_low) & (z < old.z_high)]
        with suppress(TooSparseError):
            if len(galaxies):
                new = _trace_slice(galaxies, np.radians(old.bandwidth), None)
                skeletons.append(replace(new, z_low=old.z_low, z_high=old.z_high))
    if not skeletons:
        raise TooSparseError(NO_WEB_MESSAGE)
    return SlicedWeb(tuple(skeletons), cosmology=web.cosmology, tracers=groups)


def _is_clustered(skeletons: tuple[Skeleton, ...], groups: Tracers) -> bool:
    """Tell whether the groups lie closer on the sky, slice by slice, than random points do."""
    assert isinstance(groups.volume, SurveyVolume)
    counts, area = [], groups.volume.footprint.area
    for points in (skeleton.galaxies for skeleton in skeletons):
        assert points is not None
        chords = KDTree(points, balanced_tree=False).query(select_probes(points), k=[2])[0]
        counts.append(len(points) / area * np.pi * chords[:, 0] ** 2)
    return exceeds_poisson(np.concatenate(counts))


def _trace_slice(galaxies: np.ndarray, bandwidth: float, seed_grid: SkyBounds | None) -> Skeleton:
    density = build_trimmed_density(galaxies, bandwidth)
    in_footprint = _build_footprint_filter(galaxies, bandwidth)

    def is_accepted(ends: FixedPoints) -> np.ndarray:
        return is_ridge(ends) & in_footprint(ends)

    if seed_grid is None:
        points = spaced_points = follow_ridges(
            density, bin_points(density.points, bandwidth)[0], is_accepted
        )
    else:
        points = density.run_mean_shift(build_grid_seeds(density, seed_grid), GOAL_RIDGE).points
        spaced_points = points[compute_thinning_mask(points, density.spacing * bandwidth / 2)]
    if not len(points):
        raise TooSparseError("The positions are too sparse to trace: no ridge runs among them.")
    links = link_points(points, 2.5 * density.spacing * bandwidth)
    knots = find_knots(spaced_points, bandwidth, on_sphere=True)
    modes, degrees = find_modes(density, spaced_points, is_accepted), float(np.degrees(bandwidth))
    return Skeleton(points, links, knots, modes, bandwidth=degrees, galaxies=galaxies)


def _build_footprint_filter(galaxies: np.ndarray, bandwidth: float) -> RidgeFilter:
    """Return a test for surveyed sky, where a ridge has galaxies both ahead of it and behind it.

    They are sought within a radius that holds six galaxies nearly everywhere.
    """
    tree = KDTree(galaxies, balanced_tree=False)
    radius = np.quantile(tree.query(subsample_points(galaxies), k=[7])[0], 0.9)
    radius = np.clip(radius, bandwidth / 2, 1.5 * bandwidth)

    def is_surveyed(ends: FixedPoints) -> np.ndarray:
        along = 0.8 * radius * ends.tangents
        sides = np.array([ends.points + along, ends.points - along])
        return np.isfinite(tree.query(sides, distance_upper_bound=radius)[0]).all(axis=0)

    return is_surveyed


def build_grid_seeds(density: KernelDensity, bounds: SkyBounds) -> np.ndarray:
    """Return the published recipe's seeds: a 1° grid, without its least dense places."""
    ra_from, ra_to, dec_from, dec_to = bounds
    if not (0 <= ra_from <= 360 and 0 <= ra_to <= 360 and -90 <= dec_from <= dec_to <= 90):
        raise FeatureError("The seed grid needs two RAs in 0° to 360°, then rising Decs in ±90°.")
    ra_to += 360 * (ra_to < ra_from)
    ra, dec = np.meshgrid(np.arange(ra_from, ra_to + 1e-9), np.arange(dec_from, dec_to + 1e-9))
    seeds = to_unit_vectors(ra.ravel(), dec.ravel())
    densities = density.evaluate(seeds)
    return seeds[densities >= np.quantile(densities, TRIMMED_SEED_FRACTION)]
