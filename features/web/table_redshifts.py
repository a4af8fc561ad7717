"""Which columns of a table of filaments say where its points lie in redshift."""

import re

import numpy as np
import pandas as pd

from features.constants import SPEED_OF_LIGHT
from features.errors import FeatureError
from features.geometry.redshift import MAX_REDSHIFT, is_redshift

REDSHIFT_NAME = re.compile(
    r"^z|(^|_|min|max|lo|low|hi|high|mean|mid)z\d?$|redshift|_z_|^(spec|phot|photo)z"
)
VELOCITY_NAME = re.compile(r"(^|_)cz|^(h?rv$|vel|v_?(hel|cmb|lg|lsr|rad|rec|los|obs|min|max))")
UNCERTAINTY_NAME = re.compile(
    r"err|sig|unc|std|disp|width|delta|^[de]_?c?z|zone|warn|flag|qual|^n_?z"
)
LOW = re.compile(r"(^|_|z|redshift)(lo|low|lower|min|minimum|start|from|begin|inf)(_|z|red|$)")
HIGH = re.compile(r"(^|_|z|redshift)(hi|high|up|upper|max|maximum|end|stop|to|sup)(_|z|red|$)")
MIDDLE = re.compile(r"mid|cen")
DEPTH = re.compile(r"slice|shell|bin|comov|^(dist|distance|d|r|dc|chi)(_mpc.*)?$")
OTHER = re.compile(
    r"dens|rho|persist|robust|weight|len|width|radius|err|sig|unc|prob|mass|angle|value|field"
    r"|^(v_?ra|v_?dec|h|um|[xy])$"
)


def find_redshift_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Find a `redshift` for each point, or its slice's `z_low` and `z_high`.

    Candidates are named z, redshift or cz in any spelling, and their values order the edges.
    Velocities are converted. With no candidate, FeatureError names any column that could be a
    redshift or a slice index, since ignoring one would merge every slice into one.
    """
    names = {name: "_".join(re.findall(r"[a-z0-9]+", str(name).lower())) for name in table}
    names = {
        name: normalized
        for name, normalized in names.items()
        if not UNCERTAINTY_NAME.search(normalized)
    }
    candidates = {}
    for name, normalized in names.items():
        if REDSHIFT_NAME.search(normalized) or VELOCITY_NAME.search(normalized):
            values = parse_numeric_column(table[name])
            is_velocity = VELOCITY_NAME.search(normalized) and values.max() > MAX_REDSHIFT
            candidates[name] = values / SPEED_OF_LIGHT if is_velocity else values
    # Integer columns are slice indices, and are kept only if there is no other candidate.
    candidates = {name: z for name, z in candidates.items() if (z % 1 > 0).any()} or candidates
    if not candidates:
        _check_unrecognised_columns(table, names)
        return {}

    low, high = ([n for n in candidates if edge.search(names[n])] for edge in (LOW, HIGH))
    if not (low and high) and len(candidates) > 1:
        first, *_, last = sorted(candidates, key=lambda name: candidates[name].mean())
        if not (candidates[first] >= candidates[last]).any() and is_discrete(candidates[first]):
            low, high = [first], [last]
    if low:
        return {"z_low": candidates[low[0]]} | ({"z_high": candidates[high[0]]} if high else {})
    if high:
        raise FeatureError(f"The table of filaments has a column {high[0]}, but no z_low.")
    return _select_single_column(candidates, names)


def _select_single_column(
    candidates: dict[str, pd.Series], names: dict[str, str]
) -> dict[str, pd.Series]:
    """Take the points' own redshift, or the slices around the centres that a column gives."""
    name = min(candidates, key=lambda name: (names[name] != "redshift", names[name] != "z"))
    z = candidates[name]
    differs = any((other - z).abs().median() > 0.002 for other in candidates.values())
    if differs and names[name] not in ("redshift", "z"):
        raise FeatureError(
            f"The filaments' redshift could be {' or '.join(map(str, candidates))}. "
            "Rename the right one redshift."
        )
    is_slice_index = DEPTH.search(names[name]) and not (z % 1 > 0).any()
    if len(invalid := z[z.notna() & (bool(is_slice_index) | ~is_redshift(z.to_numpy()))]):
        raise FeatureError(
            f"Column {name} gives a filament point the redshift {invalid.iloc[0]:g}, which cannot "
            "be. Name a velocity in km/s cz, and a slice's edges z_low and z_high."
        )
    steps = np.diff(np.unique(z.dropna().round(6)))
    if MIDDLE.search(names[name]) and is_discrete(z) and len(steps):
        return {"z_low": z - steps.min() / 2, "z_high": z + steps.min() / 2}
    return {"redshift": z}


def _check_unrecognised_columns(table: pd.DataFrame, names: dict[str, str]) -> None:
    in_km_s = [n for n, unit in table.attrs.get("units", {}).items() if "km" in str(unit)]
    ambiguous = []
    for name, normalized in names.items():
        values = pd.to_numeric(table[name], errors="coerce").astype(float).dropna()
        is_plausible = (values.between(0, 10).all() and (values % 1 > 0).any()) or name in in_km_s
        is_ambiguous = DEPTH.search(normalized) or (is_plausible and not OTHER.search(normalized))
        if is_ambiguous and table[name].nunique() > 1:
            ambiguous.append(str(name))
    if ambiguous:
        raise FeatureError(
            f"Does {' or '.join(ambiguous)} give the filaments' depth? Give it as a column "
            "redshift, or z_low and z_high. If the filaments serve every redshift, remove it."
        )


def is_discrete(values: pd.Series) -> bool:
    """Return whether values label slices: on average, each is shared by five rows or more."""
    return 5 * values.nunique() <= values.count()


def parse_numeric_column(column: pd.Series) -> pd.Series:
    """Return a column as floats, or raise FeatureError with the non-numeric cell."""
    try:
        return pd.to_numeric(column).astype(float)
    except (TypeError, ValueError) as error:
        raise FeatureError(f"Column {column.name} must hold numbers: {error}.") from None
