"""The close-pair test for imprecise redshifts.

Galaxies that are close on the sky in excess of chance are physical companions, so precise
redshifts agree within the velocity dispersion of a group. The fraction of that excess which does
agree is independent of the amplitude of clustering, and drops if either redshift is imprecise.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from features.constants import SPEED_OF_LIGHT
from features.geometry.redshift import (
    compute_angular_diameter_distance,
    is_redshift,
)
from features.geometry.sphere import to_unit_vectors

AGREEMENT_VELOCITY, MAX_VELOCITY = 1000.0, 5000.0  # rest-frame km/s
INNER_RADIUS, OUTER_RADIUS, CELL_SIZE = 0.2, 0.6, 3.0  # Mpc at the median redshift
MIN_SEPARATION = np.radians(2 / 3600)  # a closer pair is one galaxy listed twice
MAX_NEIGHBOURS, MAX_CENTRES, MIN_GALAXIES = 32, 60_000, 50
MIN_AGREEMENT = 0.8  # the null hypothesis: precise redshifts agree at least this often
MIN_SIGNIFICANCE = 4.0  # standard errors
MIN_CONTRAST = 0.25  # discrepant excess over its background; survey edges give less
AGREEMENT_TOLERANCE = 0.05  # an imprecise tail extends until it is this close to the rest
THRESHOLD_MARGIN = 0.5  # in summed pair weights
ROUNDING_TOLERANCE = 0.03  # rounding a continuous threshold may enlarge the tail by this fraction
MAX_IMPRECISE_FRACTION = 0.95  # a subset above this stands for the whole catalogue


@dataclass(frozen=True, eq=False)
class ClosePairs:
    """Pairs of galaxies whose weighted sum estimates the excess over chance alignments.

    Attributes
    ----------
    rows : ndarray of shape (m,)
        The input rows that occur in a pair.
    members : ndarray of shape (2, p)
        Each pair's centre and neighbour, as indices into `rows`.
    weights : ndarray of shape (p,)
        Positive in the inner disc and negative in the annulus; unclustered pairs sum to zero.
    agrees : ndarray of shape (p,)
        Whether the velocity difference is below `AGREEMENT_VELOCITY`.
    cells : ndarray of shape (p,)
        The index of the centre's sky cell. Cells are the independent units of the standard error.
    """

    rows: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    agrees: np.ndarray
    cells: np.ndarray

    def select(self, pair_mask: np.ndarray) -> ClosePairs:
        """Return the pairs where the (p,) `pair_mask` is True."""
        arrays = {name: getattr(self, name)[pair_mask] for name in ("weights", "agrees", "cells")}
        return replace(self, members=self.members[:, pair_mask], **arrays)

    def split(self, galaxy_mask: np.ndarray) -> tuple[ClosePairs, ClosePairs]:
        """Return the pairs with a member in the (m,) `galaxy_mask`, and the other pairs."""
        pair_mask = galaxy_mask[self.members].any(axis=0)
        return self.select(pair_mask), self.select(~pair_mask)

    @property
    def agreement(self) -> float:
        """The fraction of the excess whose velocities agree; NaN if there is no excess."""
        excess = self.weights.sum()
        return float(np.clip(self.weights @ self.agrees / excess, 0, 1)) if excess > 0 else np.nan

    @property
    def target_agreement(self) -> float:
        """The agreement below which other pairs are less precise than these."""
        return float(np.fmax(MIN_AGREEMENT, self.agreement - AGREEMENT_TOLERANCE))

    def compute_scores(self, agreement: float = MIN_AGREEMENT) -> np.ndarray:
        """Return (p,) terms whose sum is positive if the pairs agree less than `agreement`."""
        return self.weights * (agreement - self.agrees)

    @property
    def significance(self) -> float:
        """The summed score in standard errors. It cannot exceed the root of the cell count."""
        cell_sums = np.bincount(self.cells, self.compute_scores())
        return float(cell_sums.sum() / np.linalg.norm(cell_sums)) if cell_sums.any() else 0.0

    @property
    def is_imprecise(self) -> bool:
        """Whether significantly too few of the physical pairs agree in velocity."""
        discrepant = self.weights[~self.agrees]
        has_contrast = discrepant.sum() > -MIN_CONTRAST * discrepant[discrepant < 0].sum()
        return bool(has_contrast) and self.significance > MIN_SIGNIFICANCE

    def is_separated_by(self, galaxy_mask: np.ndarray) -> bool:
        """Return whether the pairs without a member in the (m,) `galaxy_mask` are precise.

        If the pairs are imprecise overall, that must be significant: a few can agree at random.
        """
        if np.sum(galaxy_mask) > MAX_IMPRECISE_FRACTION * len(galaxy_mask):
            return False
        return self.split(galaxy_mask)[1].significance < (-3 if self.is_imprecise else 0)


def find_close_pairs(ra: np.ndarray, dec: np.ndarray, redshift: np.ndarray) -> ClosePairs:
    """Find the pairs within `OUTER_RADIUS` on the sky and `MAX_VELOCITY` along the line of sight.

    Each centre's weights are divided by its neighbour count, so that clusters do not dominate.
    Large catalogues use the centres of a subset of sky cells, chosen by hash.

    Parameters
    ----------
    ra, dec, redshift : ndarray of shape (n,)
        Angles are in degrees. Rows with a missing value are ignored.
    """
    rows = np.flatnonzero(np.isfinite(ra + dec) & is_redshift(redshift))
    if len(rows) < MIN_GALAXIES:
        empty = np.empty(0, int)
        return ClosePairs(empty, np.empty((2, 0), int), np.empty(0), empty.astype(bool), empty)
    ra, dec, redshift = ra[rows], dec[rows], redshift[rows]
    vectors = to_unit_vectors(ra, dec)
    distance = compute_angular_diameter_distance(np.median(redshift, keepdims=True))[0]
    cell_keys = np.floor(vectors * distance / CELL_SIZE).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    cell_hashes, last = pd.util.hash_array(cell_keys), min(MAX_CENTRES, len(rows)) - 1
    centres = np.flatnonzero(cell_hashes <= np.partition(cell_hashes, last)[last])

    unique = _find_unique_positions(ra + 1j * dec, redshift)
    tree = KDTree(vectors[unique], balanced_tree=False, compact_nodes=False)
    max_angle = OUTER_RADIUS / distance
    angles, indices = tree.query(vectors[centres], MAX_NEIGHBOURS, distance_upper_bound=max_angle)
    outer_angles = np.minimum(angles[:, -1], max_angle)  # crowded fields shrink both radii
    centre, rank = np.nonzero((angles > MIN_SEPARATION) & (angles < outer_angles[:, None]))
    members = np.array([centres[centre], unique[indices[centre, rank]]])
    velocity = SPEED_OF_LIGHT * np.abs(np.subtract(*np.log1p(redshift)[members]))
    is_inner = angles[centre, rank] < outer_angles[centre] * INNER_RADIUS / OUTER_RADIUS

    keep = velocity < MAX_VELOCITY
    centre, area_ratio = centre[keep], INNER_RADIUS**2 / (OUTER_RADIUS**2 - INNER_RADIUS**2)
    weights = np.where(is_inner[keep], 1, -area_ratio) / np.bincount(centre)[centre]
    paired, members = np.unique(members[:, keep], return_inverse=True)
    cells = np.unique(cell_keys[centres], return_inverse=True)[1][centre]
    return ClosePairs(rows[paired], members, weights, velocity[keep] < AGREEMENT_VELOCITY, cells)


def _find_unique_positions(positions: np.ndarray, redshift: np.ndarray) -> np.ndarray:
    """Return one index for each distinct position: that of its lowest redshift."""
    is_repeated = pd.Index(positions).duplicated(keep=False)
    repeated = np.flatnonzero(is_repeated)
    repeated = repeated[np.argsort(redshift[repeated])]
    first = repeated[~pd.Index(positions[repeated]).duplicated()]
    return np.concatenate([np.flatnonzero(~is_repeated), first])


def find_imprecision_threshold(pairs: ClosePairs, values: np.ndarray) -> float | None:
    """Return the value above which redshifts are imprecise, or None if no upper tail is.

    A pair is assigned to its member with the larger value, so the pairs below the true threshold
    have no imprecise member. The summed score of the tail peaks there. A significant tail is then
    extended with the stricter `target_agreement`, in case the boundary is gradual. The result is a
    round number at least `THRESHOLD_MARGIN` short of the peak, on the side that excludes more.

    Parameters
    ----------
    pairs : ClosePairs
    values : ndarray of shape (m,)
        One for each of `pairs.rows`. NaN is below every threshold.
    """
    levels, ranks = np.unique(np.where(np.isfinite(values), values, -np.inf), return_inverse=True)
    pair_ranks = ranks[pairs.members].max(axis=0)

    def sum_tail_scores(agreement: float) -> np.ndarray:
        level_scores = np.bincount(pair_ranks, pairs.compute_scores(agreement), len(levels))
        return np.where(np.isfinite(levels[:-1]), np.cumsum(level_scores[:0:-1])[::-1], 0)

    # A lower agreement locates a small imprecise tail when the rest is partly imprecise too.
    for agreement in (MIN_AGREEMENT, MIN_AGREEMENT / 2):
        tail_scores = sum_tail_scores(agreement)  # [k] is the score above levels[k]
        if tail_scores.max(initial=0) > THRESHOLD_MARGIN:
            inside, outside = pairs.split(ranks > tail_scores.argmax())
            if inside.is_imprecise:
                break
    else:
        return None
    extended_scores = sum_tail_scores(outside.target_agreement)
    if pairs.split(ranks > extended_scores.argmax())[0].is_imprecise:
        tail_scores = extended_scores
    high = levels[np.argmax(tail_scores >= tail_scores.max() - THRESHOLD_MARGIN)]
    below = np.sort(values[np.isfinite(values) & (values <= high)])[::-1]
    extra_count = int(ROUNDING_TOLERANCE * np.sum(values > high))
    low = below[: extra_count + 1].min(initial=high) if len(levels) > 100 else high
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if low <= value <= high)


def find_imprecise_classes(pairs: ClosePairs, codes: np.ndarray) -> np.ndarray:
    """Return the classes with imprecise redshifts, or none if excluding them is not enough.

    Parameters
    ----------
    pairs : ClosePairs
    codes : ndarray of shape (m,)
        The integer class of each of `pairs.rows`.
    """
    classes, indices = np.unique(codes, return_inverse=True)
    agreements = np.array([pairs.split(codes == code)[0].agreement for code in classes])
    threshold = find_imprecision_threshold(pairs, -agreements[indices])
    imprecise = classes[-agreements > (np.inf if threshold is None else threshold)]
    return imprecise if pairs.is_separated_by(np.isin(codes, imprecise)) else classes[:0]
