"""Find a galaxy by its position on the sky."""

import re

import numpy as np
import pandas as pd

from features.controls.matrix import has_positions
from features.geometry.sphere import chord_to_angle, to_unit_vectors
from starmass.errors import InputError

POSITION_PATTERN = re.compile(
    r"[\d.:hms]+[ ,;]+[-+−]?[\d.:dms°\'\"]+|(\d+ ){2}[\d.]+ [-+−]?(\d+ ){2}[\d.]+"
)
MAX_SEPARATION = 1.0  # degrees


def resolve_galaxy_id(table: pd.DataFrame, text: str) -> str:
    """Return the id of the galaxy nearest to a position, within a degree; other text as it is.

    A position is RA and Dec in degrees, or in hours and degrees with their minutes and seconds.
    """
    if (
        not POSITION_PATTERN.fullmatch(text)
        or not has_positions(table)
        or (table["id"] == text).any()
    ):
        return text
    from astropy.coordinates import SkyCoord  # slow to import

    coordinates = re.sub("[,;]", " ", text).replace("−", "-")
    is_sexagesimal = re.search("[:h]", coordinates) or len(coordinates.split()) > 2
    try:
        position = SkyCoord(coordinates, unit=("hourangle" if is_sexagesimal else "deg", "deg"))
    except ValueError as error:
        raise InputError(f"{text} is no position: {error}") from None
    offsets = to_unit_vectors(table["ra"], table["dec"]) - to_unit_vectors(
        [position.ra.deg], [position.dec.deg]
    )
    angles = np.nan_to_num(np.degrees(chord_to_angle(np.linalg.norm(offsets, axis=1))), nan=180)
    if angles.min() > MAX_SEPARATION:
        raise InputError(
            f"No galaxy lies within a degree of {text}: the nearest is {angles.min():.1f}° away."
        )
    return table["id"].iloc[angles.argmin()]
