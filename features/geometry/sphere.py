"""Sky positions as unit vectors, which have no discontinuity at RA = 0 or at the poles."""

import numpy as np
from numpy.typing import ArrayLike

from features.errors import FeatureError


def to_unit_vectors(ra: ArrayLike, dec: ArrayLike) -> np.ndarray:
    """Return the (n, 3) unit vectors of positions given in degrees."""
    lon, lat = (np.radians(np.asarray(angles, dtype=float)) for angles in (ra, dec))
    cos_lat = np.cos(lat)
    return np.column_stack([cos_lat * np.cos(lon), cos_lat * np.sin(lon), np.sin(lat)])


def to_validated_unit_vectors(ra: ArrayLike, dec: ArrayLike) -> np.ndarray:
    """Return `to_unit_vectors`, NaN where missing; raise FeatureError for angles out of range."""
    for name, values, limit in (("RA", ra, 360), ("Dec", dec, 90)):
        angles = np.asarray(values, dtype=float)
        if len(invalid := angles[np.abs(angles) > limit]):
            raise FeatureError(f"{name} must be in degrees, within ±{limit}, not {invalid[0]:g}.")
    return to_unit_vectors(ra, dec)


def to_ra_dec(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return RA and Dec, in degrees, of (n, 3) vectors."""
    x, y, z = vectors.T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length one; a zero row stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def is_on_unit_sphere(vectors: np.ndarray) -> bool:
    """Return whether (n, 3) coordinates are directions: 90% have a length within 2% of one."""
    is_unit = np.abs(np.linalg.norm(vectors, axis=1) - 1) < 0.02
    return vectors.shape[1] == 3 and bool(is_unit.sum() > 0.9 * len(is_unit))


def compute_centroids(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean direction of the (n, 3) vectors with each label, from 0 up."""
    return normalize_vectors(np.column_stack([np.bincount(labels, axis) for axis in vectors.T]))


def chord_to_angle(chord: ArrayLike) -> np.ndarray:
    """Return the angle, in radians, between unit vectors that lie `chord` apart."""
    return 2 * np.arcsin(np.minimum(np.asarray(chord) / 2, 1))
