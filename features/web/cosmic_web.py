"""The interface of a cosmic web, in slices of redshift or in three dimensions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from features.controls.matrix import DISTANCE_COLUMNS
from features.geometry.redshift import Cosmology
from features.web.tracers import Tracers

DEFAULT_RESAMPLES = 20
MAX_FILAMENT_DISTANCE_MPC = 300.0  # larger than any void; applies where the footprint is unknown


@dataclass(frozen=True, eq=False, kw_only=True)
class CosmicWeb(ABC):
    """Filaments, knots and modes, which are immutable.

    Attributes
    ----------
    geometry : {"slices", "3d"}
    notes : tuple of str
        What was left out in making it.
    cosmology : astropy.cosmology.FLRW or None
        The one that it was made in; None stands for Planck15.
    tracers : Tracers or None
        What it was traced on, if that was placed in three dimensions.
    is_detected : bool
        False if the groups that it was traced on are no more clustered than random points.
    """

    geometry: ClassVar[str]
    notes: tuple[str, ...] = ()
    cosmology: Cosmology = None
    tracers: Tracers | None = None
    is_detected: bool = True

    def distances(
        self,
        ra: ArrayLike,
        dec: ArrayLike,
        redshift: ArrayLike,
        *,
        cosmology: Cosmology = None,
        ids: bool = False,
    ) -> pd.DataFrame:
        """Return each galaxy's distance in Mpc to the nearest filament, knot and mode.

        In slices, it is the angle times the galaxy's angular-diameter distance. In three dimensions
        it is comoving, and if groups were compressed for tracing, their members move likewise. If
        the web was traced on groups, members take their group's distances. Each is measured to the
        segments that join the ridge points, so their spacing adds nothing.

        Parameters
        ----------
        ra, dec : array_like of shape (n,)
            Degrees.
        redshift : array_like of shape (n,)
        cosmology : astropy.cosmology.FLRW, optional
            The one to state distances in; by default the web's own.
        ids : bool
            Add `filament_id`, the nearest filament's id in `filaments`.

        Returns
        -------
        DataFrame of shape (n, 3), or (n, 4) with ids
            `dist_filament`, `dist_knot` and `dist_mode`. They are NaN outside the survey that was
            traced on (in slices, over 3 bandwidths from all of it), and beyond the network of
            supplied filaments (`is_outside_coverage`) or over 300 Mpc from it.
        """
        z = np.asarray(redshift, dtype=float)
        return build_distance_table(
            self._measure(ra, dec, z, cosmology or self.cosmology, ids), ids
        )

    @abstractmethod
    def _measure(
        self, ra: ArrayLike, dec: ArrayLike, z: np.ndarray, cosmology: Cosmology, ids: bool
    ) -> np.ndarray:
        """Return the three distances and, if asked for, the filament's id: (n, 4)."""

    @abstractmethod
    def measure_link_densities(self) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        """Return each link's filament and kernel density, by the lower redshift of its slice."""

    @abstractmethod
    def filaments(self, resamples: int = DEFAULT_RESAMPLES) -> pd.DataFrame:
        """List the filaments, with how well each survives resampling of the galaxies.

        Parameters
        ----------
        resamples : int
            Poisson bootstrap samples; 0 leaves `survival` out. Twenty take as long as tracing.

        Returns
        -------
        DataFrame of shape (n_filaments, up to 6)
            `filament_id`, from 1 and longest first within a slice; the position of a point on it;
            `length` in Mpc, as distances are measured (NaN with no redshift); and, if it was
            traced, `survival`: the mean fraction that keeps a ridge within half a bandwidth.
        """

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """Describe each slice, or the whole volume.

        Returns
        -------
        DataFrame with a row for each slice, or one row
            Those that apply of `z_low`, `z_high`, `galaxies`, `bandwidth_deg` or `bandwidth_mpc`,
            and the numbers of `points`, `knots` and `modes`.
        """

    @abstractmethod
    def to_table(self, kind: str = "points") -> pd.DataFrame:
        """List the points, in a form that `from_table` reads.

        Parameters
        ----------
        kind : {"points", "knots", "modes"}

        Returns
        -------
        DataFrame
            `ra` and `dec` in degrees with `z_low` and `z_high`, or with `redshift`; for a box, `x`,
            `y` and `z` in Mpc. For "points", also a boolean `knot` and the `filament_id`.
        """

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that its arrays hold."""


def build_distance_table(measured: np.ndarray, ids: bool) -> pd.DataFrame:
    table = pd.DataFrame(measured, columns=[*DISTANCE_COLUMNS, "filament_id"])
    return table if ids else table[list(DISTANCE_COLUMNS)]


def get_array_attributes(instance: object) -> list[np.ndarray]:
    return [part for part in vars(instance).values() if isinstance(part, np.ndarray)]
