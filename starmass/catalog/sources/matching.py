"""The row of another table that matches each galaxy, by id or on the sky."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd

from features.geometry.sphere import to_unit_vectors
from starmass.catalog.columns.ids import MISSING_ID_PATTERN, convert_ids_to_text

ARCSEC = np.radians(1 / 3600)
TIE_SEPARATION = 0.01  # arcsec; two rows this close to equally near are duplicates
MAX_SAMPLED_ROWS = 100_000
MIN_CHANCE_OFFSET, CHANCE_OFFSET_RADII = 60.0, 10.0  # arcsec, and radii


class Match(NamedTuple):
    """For each of n galaxies, its first or nearest row, or −1; and whether another row ties."""

    rows: np.ndarray
    is_ambiguous: np.ndarray


def match_ids(ours: pd.Series, theirs: pd.Series) -> Match:
    """Match ids, whatever their case, padding and type. A missing id matches nothing."""
    if not all(map(pd.api.types.is_integer_dtype, (ours, theirs))) or ours.dtype != theirs.dtype:
        ours, theirs = _normalize_ids(ours), _normalize_ids(theirs)
    else:
        ours = ours.convert_dtypes().mask(ours.isin([-1, -9, -99, -999, -9999, -99999]))
    first_rows = np.flatnonzero(~theirs.duplicated() & theirs.notna())
    positions = pd.Index(theirs.iloc[first_rows].array, ours.dtype).get_indexer(ours)
    rows = np.append(first_rows, -1)[positions]
    return Match(rows, np.append(theirs.duplicated(keep=False), False)[rows])


def _normalize_ids(ids: pd.Series) -> pd.Series:
    text = convert_ids_to_text(ids)
    text = text.mask(text.str.fullmatch(MISSING_ID_PATTERN))
    return text.str.lower().str.replace(r"^0*(\d+?)(?:\.0*)?$", r"\1", regex=True)


def match_positions(
    ours: tuple[np.ndarray, np.ndarray], theirs: tuple[np.ndarray, np.ndarray], radius: float
) -> tuple[Match, float]:
    """Match each (RA, Dec), in degrees, to the nearest within `radius` arcsec.

    Also return how many would match by chance: the count after a shift of at least 1′ in Dec.
    """
    from scipy.spatial import KDTree

    valid = np.flatnonzero(np.isfinite(theirs[0] + theirs[1]))

    def build_tree() -> KDTree:
        vectors = to_unit_vectors(theirs[0][valid], theirs[1][valid])
        return KDTree(vectors, leafsize=32, balanced_tree=False, compact_nodes=False)

    def find_neighbours(ra: np.ndarray, dec: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(np.floor(dec * 4) * 360 + ra)  # neighbouring queries share the cache
        order = order[: np.isfinite(ra + dec).sum()]
        vectors, chord = to_unit_vectors(ra[order], dec[order]), 2 * np.sin(radius * ARCSEC / 2)
        chords, indices = np.full((len(ra), 2), np.inf), np.full((len(ra), 2), len(valid))
        chords[order], indices[order] = tree.result().query(
            vectors, 2, distance_upper_bound=chord, workers=-1
        )
        return chords, np.append(valid, -1)[indices]

    with ThreadPoolExecutor(1) as executor:
        tree = executor.submit(build_tree)
        chords, rows = find_neighbours(*ours)
    is_tie = (rows[:, 1] >= 0) & (chords[:, 1] < chords[:, 0] + TIE_SEPARATION * ARCSEC)
    step = 1 + len(rows) // MAX_SAMPLED_ROWS
    offset = max(MIN_CHANCE_OFFSET, CHANCE_OFFSET_RADII * radius) / 3600
    shifted = find_neighbours(ours[0][::step], ours[1][::step] + offset)[1]
    first = np.where(is_tie, rows.min(axis=1), rows[:, 0])
    return Match(first, is_tie), float(np.mean(shifted[:, 0] >= 0) * len(rows))


def compute_separations(positions: Sequence[tuple], rows: np.ndarray) -> np.ndarray:
    """Return the separations, in arcsec, of up to 100,000 matched pairs that have positions."""
    (ours, theirs), matched = positions, np.flatnonzero(rows >= 0)
    matched = matched[:: 1 + len(matched) // MAX_SAMPLED_ROWS]
    offsets = to_unit_vectors(*(angle[matched] for angle in ours))
    offsets -= to_unit_vectors(*(angle[rows[matched]] for angle in theirs))
    separations = 2 * np.arcsin(np.linalg.norm(offsets, axis=1).clip(max=2) / 2) / ARCSEC
    return separations[~np.isnan(separations)]
