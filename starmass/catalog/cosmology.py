"""The cosmology that turns redshifts into distances, and units with h into physical ones."""

import re
from typing import TYPE_CHECKING

from starmass.errors import InputError

if TYPE_CHECKING:
    from astropy.cosmology import FLRW

DEFAULT_COSMOLOGY = "Planck15"
COSMOLOGY_NAMES = ("Planck18", "Planck15", "Planck13", "WMAP9", "WMAP7", "WMAP5", "WMAP3", "WMAP1")


def parse_cosmology(text: str) -> str | tuple[float, float]:
    """Return astropy's name for a cosmology, or H0 (10 to 200) and Ωm of a flat one."""
    if matches := [name for name in COSMOLOGY_NAMES if name.lower() == text.strip().lower()]:
        return matches[0]
    pair = re.fullmatch(r"\s*(\d+\.?\d*)\s*,\s*(\d*\.?\d+)\s*", text)
    if pair and 10 <= float(pair[1]) <= 200 and 0 < float(pair[2]) <= 1:
        return float(pair[1]), float(pair[2])
    raise InputError(
        f"There is no cosmology {text!r}. Choose from {', '.join(COSMOLOGY_NAMES)}, "
        "or give H0 and Ωm of a flat one, as in 70,0.3."
    )


def get_cosmology(text: str) -> FLRW:
    """Return the astropy cosmology that a setting such as "Planck18" or "70,0.3" stands for."""
    from astropy import cosmology  # slow to import

    spec = parse_cosmology(text)
    return getattr(cosmology, spec) if isinstance(spec, str) else cosmology.FlatLambdaCDM(*spec)
