"""Patches of sky, within which galaxies may share an error."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from features.geometry.sphere import compute_centroids, to_unit_vectors

MAX_PATCHES = 40
MIN_GALAXIES = 10  # per patch, on average


def sky_patches(ra: ArrayLike, dec: ArrayLike, plate: ArrayLike | None = None) -> np.ndarray:
    """Label each galaxy with one of up to 40 compact patches of about equal count.

    The sky is cut across its longest extent, recursively, leaving 10 galaxies a patch or more.
    A plate is never cut, and galaxies with neither a position nor a plate stay together.

    Parameters
    ----------
    ra, dec : array_like of shape (n,)
        Degrees.
    plate : array_like of shape (n,), optional
        The spectroscopic plate of each galaxy.

    Returns
    -------
    ndarray of shape (n,)
        Labels from 0, for cluster-robust errors. They do not depend on the order of rows. If
        all galaxies are at one position, each is a patch of its own.
    """
    vectors = to_unit_vectors(ra, dec)
    vectors[np.isnan(vectors).any(axis=1)] = 0
    order = np.lexsort(vectors.T)
    vectors = vectors[order]

    # A unit is never split: a plate, or else all the galaxies at one position.
    unit = np.diff(vectors, axis=0, prepend=vectors[:1]).any(axis=1).astype(int).cumsum()
    if plate is not None:
        codes, plates = pd.factorize(np.asarray(plate)[order], sort=True)
        if len(plates) > 1:  # an error that all galaxies share belongs to the intercept
            unit = np.where(codes >= 0, codes, len(plates) + unit)
            unit = np.unique(unit, return_inverse=True)[1]
    counts = np.bincount(unit)
    if len(counts) < 2:
        return np.arange(len(order))
    patch = _bisect_units(compute_centroids(vectors, unit), counts, _get_patch_count(len(order)))
    return patch[unit][np.argsort(order)]


def assign_box_patches(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> np.ndarray:
    """Label each galaxy of a simulation box with one of up to 40 compact cells of equal count.

    Parameters
    ----------
    x, y, z : array_like of shape (n,)

    Returns
    -------
    ndarray of shape (n,)
        Labels from 0, as from `sky_patches`.
    """
    points = np.nan_to_num(np.column_stack([np.asarray(axis, dtype=float) for axis in (x, y, z)]))
    centres, unit, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    return _bisect_units(centres, counts, _get_patch_count(len(points)))[unit]


def _get_patch_count(galaxy_count: int) -> int:
    return int(np.clip(galaxy_count // MIN_GALAXIES, 2, MAX_PATCHES))


def _bisect_units(centres: np.ndarray, counts: np.ndarray, patch_count: int) -> np.ndarray:
    """Label the units by recursive bisection along their first principal axis."""
    labels = np.zeros(len(counts), dtype=int)
    if patch_count == 1 or len(counts) == 1:
        return labels
    offsets = centres - centres.mean(axis=0)
    principal_axis = np.linalg.eigh(offsets.T @ offsets).eigenvectors[:, -1]
    order = np.argsort(offsets @ principal_axis, kind="stable")
    fractions = np.cumsum(counts[order])[:-1] / counts.sum()
    last = int(np.abs(fractions - patch_count // 2 / patch_count).argmin())
    first_count = int(np.clip(round(patch_count * fractions[last]), 1, patch_count - 1))
    low, high = np.split(order, [last + 1])
    labels[low] = _bisect_units(centres[low], counts[low], first_count)
    labels[high] = (
        _bisect_units(centres[high], counts[high], patch_count - first_count) + labels.max() + 1
    )
    return labels
