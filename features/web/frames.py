"""The frame of supplied 3-D filaments: how their coordinates map to comoving Mpc."""

from dataclasses import dataclass, replace

import numpy as np

from features.geometry.redshift import Cosmology, compute_comoving_distance, distance_to_redshift
from features.geometry.sphere import normalize_vectors, to_validated_unit_vectors
from features.web.spatial_web import SpatialWeb

POSITION_FIELDS = ("points", "knots", "modes")


@dataclass(frozen=True)
class Frame:
    """A map from a file's coordinates to the galaxies' comoving Mpc, about the origin.

    Attributes
    ----------
    name : str
    factor : float
        Mpc per unit of the file.
    cosmology : astropy.cosmology.FLRW, optional
        The one that turned redshifts into the file's distances, if it is not the galaxies'.
    """

    name: str
    factor: float = 1.0
    cosmology: Cosmology = None

    def to_file(self, positions: np.ndarray, cosmology: Cosmology) -> np.ndarray:
        """Convert (n, 3) positions, comoving in `cosmology`, to the file's coordinates."""
        if self.cosmology is not None:
            positions = _convert_cosmology(positions, cosmology, self.cosmology)
        return positions / self.factor

    def convert_web(self, web: SpatialWeb) -> SpatialWeb:
        """Convert a web in the file's coordinates to comoving Mpc in `web.cosmology`."""
        arrays: dict = {name: getattr(web, name) * self.factor for name in POSITION_FIELDS}
        if self.cosmology is not None:
            arrays = {
                name: _convert_cosmology(array, self.cosmology, web.cosmology)
                for name, array in arrays.items()
            }
        return replace(web, **arrays)


def convert_spherical_web(web: SpatialWeb) -> SpatialWeb | None:
    """Read a web's x, y and z as RA, Dec and distance; None if they are out of that range."""
    arrays = {name: getattr(web, name) for name in POSITION_FIELDS}
    ra, dec, distance = np.concatenate([*arrays.values()]).T
    if web.on_sky or ((np.abs(ra) > 360) | (np.abs(dec) > 90) | (distance < 0)).any():
        return None
    converted: dict = {name: convert_spherical(array) for name, array in arrays.items()}
    return replace(web, **converted)


def convert_spherical(coordinates: np.ndarray) -> np.ndarray:
    """Convert (n, 3) RA and Dec in degrees, and distance, to equatorial x, y and z."""
    return to_validated_unit_vectors(coordinates[:, 0], coordinates[:, 1]) * coordinates[:, 2:]


def _convert_cosmology(positions: np.ndarray, source: Cosmology, target: Cosmology) -> np.ndarray:
    redshift = distance_to_redshift(np.linalg.norm(positions, axis=1), source).clip(1e-9, 19)
    return normalize_vectors(positions) * compute_comoving_distance(redshift, target)[:, None]
