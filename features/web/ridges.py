"""Complete, evenly sampled ridges, independent of the seeds' positions."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from features.web.density import FixedPoints, KernelDensity, bin_points
from features.web.kernel import GOAL_MODE, GOAL_RIDGE
from features.web.neighbours import compute_thinning_mask

TRIMMED_FRACTION = 0.2  # the least dense fraction of a slice, which is mostly field galaxies
BINNING_VOXEL_SIZE = 0.25  # bandwidths; in a dense slice, each voxel is one weighted point
MIN_SPACING_FRACTION = 0.6  # of the spacing: a closer point is redundant

RidgeFilter = Callable[[FixedPoints], np.ndarray]


def build_trimmed_density(galaxies: np.ndarray, bandwidth: float) -> KernelDensity:
    """Return the density without the least dense galaxies."""
    points, counts = bin_points(galaxies, BINNING_VOXEL_SIZE * bandwidth)
    if len(points) > len(galaxies) / 2:
        points, counts = galaxies, np.ones(len(galaxies), dtype=int)
    densities = KernelDensity(points, counts, bandwidth).evaluate(points)
    is_kept = densities >= np.quantile(np.repeat(densities, counts), TRIMMED_FRACTION)
    return KernelDensity(points[is_kept], counts[is_kept], bandwidth)


def is_ridge(ends: FixedPoints) -> np.ndarray:
    """Mark the ends in a slice that converged, where the density is at least one galaxy's."""
    return ends.converged & (ends.density > 1)


def follow_ridges(density: KernelDensity, seeds: np.ndarray, keep: RidgeFilter) -> np.ndarray:
    """Return points along every ridge that a seed reaches, wherever `keep` accepts them.

    Seeds cluster on some stretches of a ridge and miss others. So each new point seeds two more,
    a step along the ridge either way, until the ridge ends or meets one already found.
    """
    older = newer = KDTree(np.empty((0, 3)))  # two trees, so that the large one is seldom rebuilt
    while len(seeds):
        ends = density.run_mean_shift(seeds, GOAL_RIDGE)
        steps = density.spacing * density.compute_bandwidths(ends.points)
        radii = MIN_SPACING_FRACTION * steps
        is_new = (
            keep(ends)
            & _is_isolated(older, ends.points, radii)
            & _is_isolated(newer, ends.points, radii)
        )
        is_new[is_new] = compute_thinning_mask(ends.points[is_new], radii[is_new])
        new_points, offsets = ends.points[is_new], steps[is_new, None] * ends.tangents[is_new]
        newer = _build_tree(newer.data, new_points)
        if newer.n > older.n / 4:
            older, newer = _build_tree(older.data, newer.data), _build_tree(new_points[:0])
        seeds = density.project(np.concatenate([new_points + offsets, new_points - offsets]))
        seeds = seeds[_is_isolated(_build_tree(new_points), seeds, np.tile(radii[is_new], 2))]
    return np.concatenate([older.data, newer.data])


def find_modes(density: KernelDensity, ridges: np.ndarray, keep: RidgeFilter) -> np.ndarray:
    """Return the distinct peaks that the mean shift reaches from the ridges."""
    peaks = density.run_mean_shift(
        ridges[compute_thinning_mask(ridges, density.compute_bandwidths(ridges) / 2)], GOAL_MODE
    )
    modes = peaks.points[keep(peaks)]
    return modes[compute_thinning_mask(modes, density.spacing * density.compute_bandwidths(modes))]


def compute_survival(
    density: KernelDensity,
    keep: RidgeFilter,
    points: np.ndarray,
    labels: np.ndarray,
    resamples: int,
) -> np.ndarray:
    """Return the fraction of each filament with a ridge within half a bandwidth, on resampling.

    The filaments' (m, 3) `points` have these `labels`. They are tested about a bandwidth apart.
    """
    is_tested = (
        pd.Series(labels).groupby(labels).cumcount().to_numpy() % round(1 / density.spacing) == 0
    )
    points, labels = points[is_tested], labels[is_tested]
    survived, radii = np.zeros(len(points)), density.compute_bandwidths(points) / 2
    for rng in np.random.default_rng(0).spawn(resamples):
        ends = density.resample(rng).run_mean_shift(points, GOAL_RIDGE)
        survived += keep(ends) & (np.linalg.norm(ends.points - points, axis=1) < radii)
    return np.bincount(labels, survived) / np.bincount(labels) / resamples


def _build_tree(*parts: np.ndarray) -> KDTree:
    return KDTree(np.concatenate(parts), balanced_tree=False, compact_nodes=False)


def _is_isolated(tree: KDTree, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    return tree.query(points, distance_upper_bound=radii.max(initial=0))[0] >= radii
