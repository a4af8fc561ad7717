"""The photometric bands of any survey, as the names and values of a table's columns show them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

ColumnArrays = Mapping[str, np.ndarray]

# Effective wavelengths in µm. They only order the bands, so Johnson's R can equal SDSS's r.
WAVELENGTHS = {"fuv": 0.15, "uvw2": 0.19, "uvm2": 0.22, "nuv": 0.23, "uvw1": 0.26, "u": 0.36}
WAVELENGTHS |= {"b": 0.44, "g": 0.47, "v": 0.55, "r": 0.62, "i": 0.75, "z": 0.89, "y": 1.02}
WAVELENGTHS |= {"j": 1.24, "h": 1.66, "ks": 2.16, "k": 2.2, "w1": 3.4, "ch1": 3.6, "ch2": 4.5}
WAVELENGTHS |= {"w2": 4.6, "ch3": 5.8, "ch4": 8.0, "w3": 12.0, "w4": 22.0}
R_BAND = 0.65  # µm: brightness is taken in the nearest band
BAND = rf"(?P<band>{'|'.join(WAVELENGTHS)}|f\d{{3}}[wmn])"
MEASURE = r"(p|c?model|petro|psf|fiber)?(mag|flux).*"
NAME_PATTERNS = (
    rf"(?P<before>|.*(mag|flux|[\W_])|ext){BAND}(?P<after>|[\W_].*)",
    rf"(?P<before>|.*?[\W_\d]|.*abs|.*rest|u){BAND}(?P<after>{MEASURE})",
)
UNCERTAINTY = re.compile(r"err|ivar|sig|unc|flag|sky|frac|^(e|d(?=mag))(?!xt)")
KIND_PATTERNS = {
    "flux": r".*flux.*|fnu",
    "extinction": r"extinction|ext|a",
    "magnitude": r".*mag(?!e).*|m?|abs|dered|sdss|[2t]mass|wise|galex|ukidss|vista|hsc|ps1|des|"
    r"tot(al)?|tc|auto|petro|c?model|kron|aper\d*|psf|ab",
}
MAGNITUDE_RANGE = (5.0, 40.0)  # of the absolute median; errors, colours and redshifts lie below


@dataclass(frozen=True)
class Band:
    """A column that was measured through one filter."""

    column: str
    family: str  # the name without the filter: `modelMag_r` is band r of family modelmag
    name: str
    wavelength: float  # µm; infinite for a magnitude whose filter is unknown
    kind: str  # "magnitude", "flux", "extinction", or "other", as an error or a radius is


def find_bands(columns: ColumnArrays, in_mag: Collection[str] = ()) -> tuple[Band, ...]:
    """Recognise the photometric columns of a table.

    A magnitude must have a median between 5 and 40 in absolute value, which distinguishes
    the band z from a redshift.

    Parameters
    ----------
    columns : mapping of str to ndarray of shape (n,)
        The columns, with NaN for missing values.
    in_mag : collection of str
        The columns whose unit is stated to be mag, whatever their name.

    Returns
    -------
    tuple of Band
        In order of wavelength, and then of name.
    """
    bands = []
    for column, values in columns.items():
        name = column.lower()
        parts = re.fullmatch(NAME_PATTERNS[0], name) or re.fullmatch(NAME_PATTERNS[1], name)
        family = re.sub(r"[\W_]", "", parts["before"] + parts["after"] if parts else name)
        kind = next((k for k in KIND_PATTERNS if re.fullmatch(KIND_PATTERNS[k], family)), "other")
        kind = "magnitude" if column in in_mag and kind == "other" else kind
        kind = "other" if UNCERTAINTY.search(family) else kind
        if (
            kind == "magnitude"
            and not MAGNITUDE_RANGE[0]
            < abs(median := compute_nanmedian(_sample_nonzero(values)))
            < MAGNITUDE_RANGE[1]
        ):
            continue
        family += "abs" if kind == "magnitude" and median < 0 else ""
        if parts:
            wavelength = WAVELENGTHS.get(band := parts["band"]) or _parse_filter_wavelength(band)
            bands.append(Band(column, family, band, wavelength, kind))
        elif kind == "magnitude":
            bands.append(Band(column, family, column, np.inf, kind))
    return tuple(sorted(bands, key=lambda band: (band.wavelength, band.column)))


def find_nearest_band(bands: Iterable[Band], wavelength: float = R_BAND) -> Band:
    """Return the band nearest to `wavelength`, in µm."""
    return min(bands, key=lambda band: abs(min(band.wavelength, 99) - min(wavelength, 99)))


def compute_nanmedian(values: np.ndarray) -> float:
    """Return the median of the non-NaN values, or NaN if there is none."""
    return float(np.median(present)) if (present := values[~np.isnan(values)]).size else np.nan


def _sample_nonzero(values: np.ndarray) -> np.ndarray:
    """Return a sample of the values, without the zeros that encode missing values."""
    values = values[:: 1 + len(values) // 10_000]
    return values[values != 0]


def _parse_filter_wavelength(band: str) -> float:
    """Read HST's and JWST's names: F814W is 0.814 µm, and F160W is 1.60 µm."""
    number = int(band[1:4])
    return number / (1000 if number in (225, 275, 336, 390, 435, 438) or number > 470 else 100)
