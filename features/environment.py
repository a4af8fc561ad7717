"""Each galaxy's surroundings: its local density, its group, and the nearest rich group."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from features.geometry.groups import compress_groups, compute_group_centres, find_groups
from features.geometry.haloes import find_haloes
from features.geometry.redshift import Cosmology
from features.geometry.volume import (
    BoxVolume,
    SurveyVolume,
    Volume,
    find_finite_rows,
    to_box_positions,
    to_comoving_positions,
)

NEIGHBOURS = {"log_density_5": 5, "log_density_20": 20}
MIN_RICHNESS, MIN_MEMBERS = 10, 3
MIN_RADIUS = 0.01  # Mpc; keeps the density finite where a catalogue repeats a position


def environment(
    ra: ArrayLike,
    dec: ArrayLike,
    redshift: ArrayLike,
    *,
    cosmology: Cosmology = None,
    merge_fragments: bool = True,
) -> pd.DataFrame:
    """Measure the environment of every galaxy of a redshift survey, in comoving space.

    The survey's footprint and its mean density at each distance come from the galaxies themselves,
    so give the whole survey, before any cut. Groups are found by `haloes.find_haloes`, and their
    fingers of god are compressed before anything else is measured.

    Parameters
    ----------
    ra, dec : array_like of shape (n,)
        Degrees.
    redshift : array_like of shape (n,)
        Spectroscopic.
    cosmology : astropy.cosmology.FLRW, default Planck15
    merge_fragments : bool
        False leaves the groups as friends-of-friends finds them.

    Returns
    -------
    DataFrame of shape (n, 6)
        Floats, NaN for a galaxy with no position or redshift.

        `log_density_5`, `log_density_20`
            log10(1 + δ) within the 5th and 20th neighbour: their number over that expected, at
            this distance, in the surveyed part of the ball.
        `group_id`
            From 1, largest group first. A lone galaxy has 0.
        `group_members`
            The galaxies seen in its group, itself included.
        `group_richness`
            The same, with its companions scaled to the mean density at the median galaxy.
        `dist_group`
            Mpc to the centre of the nearest rich group: one with a richness of 10 and 3 members, or
            more. Where the ball out to that group leaves the survey, it is the radius of a whole
            ball of the volume surveyed. NaN throughout if no group is rich.

    Raises
    ------
    TooSparseError
        With under 100 distinct positions.
    """
    positions = to_comoving_positions(ra, dec, redshift, cosmology)
    return measure_environment(
        positions, SurveyVolume(positions[find_finite_rows(positions)]), merge_fragments
    )


def box_environment(
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike,
    *,
    period: float | None = None,
    merge_fragments: bool = True,
) -> pd.DataFrame:
    """Measure the environment of every galaxy of a simulation box, in real space.

    Parameters
    ----------
    x, y, z : array_like of shape (n,)
        Mpc.
    period : float, optional
        The side of the box, if it is periodic.
    merge_fragments : bool

    Returns
    -------
    DataFrame of shape (n, 6)
        As from `environment`.
    """
    positions = to_box_positions(x, y, z, period)
    return measure_environment(
        positions, BoxVolume(positions[find_finite_rows(positions)], period), merge_fragments
    )


def measure_environment(
    positions: np.ndarray, volume: Volume, merge_fragments: bool
) -> pd.DataFrame:
    """Return the table of `environment` for (n, 3) comoving positions, which may hold NaN."""
    rows, row_count = find_finite_rows(positions), len(positions)
    positions = positions[rows]
    groups = (find_haloes if merge_fragments else find_groups)(positions, volume)
    if isinstance(volume, SurveyVolume):
        positions = compress_groups(positions, groups)
    mean_density, table = volume.compute_mean_density(positions), {}

    tree = KDTree(positions, boxsize=volume.period, balanced_tree=False)
    ranks = [k + 1 for k in NEIGHBOURS.values()]
    radii = tree.query(positions, ranks, workers=-1)[0].clip(MIN_RADIUS)
    for (name, k), radius in zip(NEIGHBOURS.items(), radii.T, strict=True):
        surveyed = 4 / 3 * np.pi * radius**3 * volume.compute_surveyed_fraction(positions, radius)
        table[name] = np.log10(k / (mean_density * surveyed))

    members, centres = np.bincount(groups), compute_group_centres(positions, groups, volume.period)
    richness = 1 + (members - 1) * np.median(mean_density) / volume.compute_mean_density(centres)
    rank = np.argsort(np.argsort(-members, kind="stable")) + 1
    table["group_id"] = np.where(members > 1, rank, 0)[groups]
    table["group_members"], table["group_richness"] = members[groups], richness[groups]

    table["dist_group"] = np.full(len(positions), np.nan)
    if len(rich_centres := centres[(richness.round(9) >= MIN_RICHNESS) & (members >= MIN_MEMBERS)]):
        tree = KDTree(rich_centres, boxsize=volume.period)
        radius = tree.query(positions, workers=-1)[0].clip(MIN_RADIUS)
        table["dist_group"] = radius * np.cbrt(volume.compute_surveyed_fraction(positions, radius))
    return pd.DataFrame(table, rows, dtype=float).reindex(range(row_count))
