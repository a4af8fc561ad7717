"""The user's own filaments, from a DisPerSE skeleton in ASCII."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from features.errors import FeatureError
from features.geometry.redshift import Cosmology
from features.web.cosmic_web import CosmicWeb
from features.web.segment_web import Parts, build_segment_web
from features.web.slices import SLICE_WIDTH

HEADERS = ("ANDSKEL", "#arc segments")
BINARY_HEADER, CRITICAL_POINTS_HEADER = "NDSKEL", "#critical points"
DIMENSIONS = {"2": 2, "3": 3}


def is_disperse(head: str) -> bool:
    """Return whether a file that starts with this text is a DisPerSE skeleton."""
    return (
        head.lstrip().startswith((*HEADERS, CRITICAL_POINTS_HEADER)) or BINARY_HEADER in head[:16]
    )


def from_disperse(
    text: Iterable[str],
    slice_width: float = SLICE_WIDTH,
    *,
    geometry: str = "auto",
    cosmology: Cosmology = None,
    period: float | None = None,
) -> CosmicWeb:
    """Read a DisPerSE skeleton. Bifurcations become knots, and maxima become modes.

    The file states no units. Two coordinates are RA and Dec in degrees. Three are directions if
    they lie on the unit sphere; RA, Dec and redshift if they can be, and the third takes under half
    the steps of the others; or else comoving Mpc, on equatorial axes or those of a box.

    Parameters
    ----------
    text : iterable of str
        The lines of an `.a.NDskl` or `.a.segs` file.
    slice_width : float
        The width in redshift of the slices, if a 3-D skeleton is cut into slices.
    geometry : {"auto", "3d", "slices"}
        "auto" keeps the skeleton's own dimensions.
    cosmology : astropy.cosmology.FLRW, default Planck15
    period : float, optional
        The side in Mpc of the periodic box that the skeleton lies in.

    Returns
    -------
    CosmicWeb
    """
    lines = (line.strip() for line in text if line.strip())
    header = next(lines, "")
    if header.startswith(CRITICAL_POINTS_HEADER):
        raise FeatureError(
            "A DisPerSE .crits file lists only the critical points, and lacks the segments that "
            "join them into filaments. Write those with: skelconv FILE -to NDskl_ascii"
        )
    if not header.startswith(HEADERS):
        raise FeatureError(
            "This is not an ASCII DisPerSE skeleton. "
            "Convert a binary one with: skelconv FILE -to NDskl_ascii"
        )
    try:
        parts = _read_skeleton(lines) if header.startswith(HEADERS[0]) else _read_segments(lines)
    except StopIteration, ValueError, LookupError:
        raise FeatureError("The DisPerSE skeleton is damaged or cut short.") from None
    if not len(parts[0]):
        raise FeatureError("The DisPerSE skeleton holds no filaments.")
    return build_segment_web(parts, slice_width, geometry, cosmology, period)


def _read_skeleton(lines: Iterator[str]) -> Parts:
    dimensions = DIMENSIONS[next(lines)]
    next(line for line in lines if line == "[CRITICAL POINTS]")
    entries = []
    for _ in range(int(next(lines))):
        entries.append(next(lines))
        for _ in range(int(next(lines))):  # the filaments that meet there
            next(lines)
    critical = _read_rows(iter(entries), len(entries), dimensions + 1)
    if next(lines) != "[FILAMENTS]":
        raise ValueError
    count = int(next(lines))
    curves = [_read_rows(lines, int(next(lines).split()[2]), dimensions) for _ in range(count)]
    kinds, positions = critical[:, 0], critical[:, 1:]
    starts = np.concatenate([positions[:0], *(curve[:-1] for curve in curves)])
    ends = np.concatenate([positions[:0], *(curve[1:] for curve in curves)])
    return starts, ends, positions[kinds == dimensions + 1], positions[kinds == dimensions]


def _read_segments(lines: Iterator[str]) -> Parts:
    next(lines)  # the column names
    first, count = next(lines).lstrip("#").split()
    starts, ends = np.hsplit(_read_rows(lines, int(count), 2 * DIMENSIONS[first]), 2)
    return starts, ends, starts[:0], starts[:0]


def _read_rows(lines: Iterator[str], count: int, width: int) -> np.ndarray:
    rows = [line.split()[:width] for line in islice(lines, count)]
    return np.array(rows, dtype=float).reshape(count, width)
