"""The quantities derived from a table: colours, magnitudes, positions, plain columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from features.design.bands import (
    Band,
    ColumnArrays,
    compute_nanmedian,
    find_bands,
    find_nearest_band,
)
from features.geometry.sphere import to_unit_vectors

# SDSS advises model magnitudes for colours, and composite or Petrosian ones for total light.
COLOUR_FAMILIES = ("dered", "modelmag", "")
BRIGHTNESS_FAMILIES = ("cmodelmag", "petromag", *COLOUR_FAMILIES)
MAX_COLOUR = 6.0  # mag; a larger difference is between an apparent and an absolute magnitude
DEREDDENED_FAMILIES = ("dered", "abs", "rest")  # families that are free of extinction already


@dataclass(frozen=True)
class Quantity:
    """One number per galaxy: a signed sum of columns, or an axis of the sky position."""

    name: str
    added: tuple[str, ...]
    subtracted: tuple[str, ...] = ()
    axis: int | None = None  # if set, `added` is (RA, Dec)
    essential: bool = False  # survives pruning
    softening: tuple[tuple[str, float], ...] = ()  # the fluxes, which enter as asinh magnitudes

    @property
    def sources(self) -> tuple[str, ...]:
        return self.added + self.subtracted

    def __call__(self, columns: ColumnArrays) -> np.ndarray:
        if self.axis is not None:
            return to_unit_vectors(*(columns[name] for name in self.added))[:, self.axis]
        parts = {
            **columns,
            **{name: to_asinh_magnitude(columns[name], b) for name, b in self.softening},
        }
        total = sum((parts[name] for name in self.added[1:]), parts[self.added[0]])
        return sum((-parts[name] for name in self.subtracted), total)

    def subtract(self, other: Quantity, name: str, essential: bool = False) -> Quantity:
        plus, minus = self.added + other.subtracted, self.subtracted + other.added
        added, subtracted = (
            tuple(c for c in a if c not in b) for a, b in [(plus, minus), (minus, plus)]
        )
        return Quantity(name, added, subtracted, None, essential, self.softening + other.softening)


def to_asinh_magnitude(flux: np.ndarray, softening: float) -> np.ndarray:
    """Return the magnitude of Lupton, Gunn & Szalay (1999), which takes a negative flux too.

    The zero point is that of nanomaggies. Another unit shifts every band alike, and no colour.
    """
    return 22.5 - 2.5 / np.log(10) * (np.arcsinh(flux / (2 * softening)) + np.log(softening))


def build_covariate_quantities(
    columns: ColumnArrays, covariates: Sequence[str], bands: Sequence[Band] | None = None
) -> list[Quantity]:
    """Derive quantities from the covariates, in order of priority for pruning.

    Magnitudes are nearly collinear as they stand, so they become one brightness, the colours of
    neighbouring bands, and each other magnitude less the nearest of those that gave the colours.
    Fluxes count as magnitudes if they add a band.

    Parameters
    ----------
    columns : mapping of str to ndarray of shape (n,)
    covariates : sequence of str
        The columns to derive them from.
    bands : sequence of Band, optional
        The photometry, in order of wavelength. By default it is found among the covariates.

    Returns
    -------
    list of Quantity
    """
    bands = find_bands({name: columns[name] for name in covariates}) if bands is None else bands
    families = _build_magnitude_families(
        columns, [band for band in bands if band.column in covariates]
    )
    used = [band.column for family in families.values() for band in family]
    if len(used) < 2:
        return [Quantity(name, (name,)) for name in covariates]

    def select_family(order: tuple[str, ...]) -> dict[Band, Quantity]:
        return max((families[name] for name in (*order, *families) if name in families), key=len)

    main, total = select_family(COLOUR_FAMILIES), select_family(BRIGHTNESS_FAMILIES)
    quantities = [replace(total[find_nearest_band(total)], essential=True)]
    quantities += [
        main[a].subtract(main[b], f"{a.name} − {b.name}", True) for a, b in pairwise(main)
    ]
    for family in (family for family in families.values() if family is not main):
        for band, other in family.items():
            nearest = find_nearest_band(main, band.wavelength)
            colour = other.subtract(main[nearest], f"{band.column} − {nearest.column}")
            is_colour = (
                band.name == nearest.name or abs(compute_nanmedian(colour(columns))) < MAX_COLOUR
            )
            quantities.append(colour if is_colour else other)
    return quantities + [Quantity(name, (name,)) for name in covariates if name not in used]


def _build_magnitude_families(
    columns: ColumnArrays, bands: list[Band]
) -> dict[str, dict[Band, Quantity]]:
    """Return each family's magnitudes, less the extinction where all its bands have one."""
    extinction = {band.name: band.column for band in bands if band.kind == "extinction"}
    magnitude_bands = {band.name for band in bands if band.kind == "magnitude"}
    fluxes = {
        band.family for band in bands if band.kind == "flux" and band.name not in magnitude_bands
    }
    families: dict[str, dict[Band, Quantity]] = {}
    for band in sorted(bands, key=lambda band: band.family):
        if band.kind == "magnitude" or band.family in fluxes:
            name = band.column
            softening = ((name, _estimate_noise(columns[name])),) if band.kind == "flux" else ()
            quantity = Quantity(f"mag {name}" if softening else name, (name,), softening=softening)
            band_names = [other.name for other in bands if other.family == band.family]
            is_dereddened = any(word in band.family for word in DEREDDENED_FAMILIES)
            if set(band_names) <= extinction.keys() and not is_dereddened:
                dust = (extinction[band.name],)
                quantity = replace(quantity, name=f"dereddened {name}", subtracted=dust)
            families.setdefault(band.family, {})[band] = quantity
    return families


def _estimate_noise(flux: np.ndarray) -> float:
    """Estimate a band's noise from its negative fluxes, with a floor far below the faint end."""
    return float(
        np.fmax(
            compute_nanmedian(-flux[flux < 0]), np.quantile(abs(flux[abs(flux) > 0]), 0.05) / 20
        )
    )
