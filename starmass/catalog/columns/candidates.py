"""The candidates for one role. Words rank them, and only values remove one."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from features.design.bands import ColumnArrays, compute_nanmedian
from starmass.catalog.columns.observables import is_observable
from starmass.catalog.columns.plausibility import (
    MIN_HUBBLE_FLOW_VELOCITY,
    SAMPLE_ROWS,
    compute_rank_correlation,
    is_count_or_constant,
    is_plausible_distance,
    is_plausible_mass,
    is_plausible_redshift,
    is_same_measurement,
    rises_with_brightness,
)
from starmass.catalog.columns.roles import (
    GROUP_PATTERN,
    ROLE_NAME_PATTERNS,
    ColumnMetadata,
)

BARE_Z_RANK = ROLE_NAME_PATTERNS["redshift"].index("z")
UNMATCHED_RANK = 99
MAX_METALLICITY = 0.06  # as a mass fraction
MIN_OBSERVER_DISTANCE = 10  # Mpc, of the median; separations between galaxies are smaller
Ranks = Mapping[ColumnMetadata, int]


def find_candidates(role: str, columns: list[ColumnMetadata], numeric: ColumnArrays) -> list[str]:
    """Return the column for `role`, or the choices for a question, the likeliest first.

    An empty name among the choices means that the role may have no column. If nothing is returned
    for the mass or the redshift, the jobs that need one ask for it.
    """
    ranks = {column: _get_rank(column, role) for column in columns}
    matches = sorted(
        (c for c in columns if ranks[c] < UNMATCHED_RANK or c.is_described_as(role)),
        key=lambda c: (ranks[c], c.name != role),
    )
    plausible = [
        c for c in matches if c.name in numeric and _is_plausible(role, c, ranks[c], numeric)
    ]
    candidates = [c for c in plausible if not c.conflicts_with(role)]
    if not candidates:  # sexagesimal; or other text, selected so that parsing reports the error
        rank_limit = 1 if role in ("redshift", "plate") else 2
        text = (c for c in matches if c.name not in numeric and not c.conflicts_with(role))
        if names := [c.name for c in text if ranks[c] < rank_limit or c.is_described_as(role)]:
            return names[:1]
        doubtful = [c.name for c in plausible if not c.is_uncertainty]
        return [*doubtful, ""] if doubtful and role not in ("mass", "redshift") else []
    if role == "mass":
        return _select_masses(candidates, plausible, ranks, numeric)
    if role == "redshift":
        candidates = [c for c in candidates if not c.is_photometric] or candidates
    if not role.startswith("dist"):
        candidates = [c for c in candidates if c.is_described_as(role)] or candidates
    candidates = [c for c in candidates if "meta.main" in c.ucd] or candidates
    if role == "redshift":
        return _select_redshifts(candidates, columns, ranks, numeric)
    best = candidates[0]
    if role.startswith("dist") and ranks[best] > 0 and best.name != role:
        return _drop_copies(role, candidates, numeric)
    return _drop_copies(role, [c for c in candidates if ranks[c] == ranks[best]], numeric)


def rank_mass_choices(columns: Iterable[ColumnMetadata], numeric: ColumnArrays) -> list[str]:
    """Return every column whose values could be the stellar mass, the likeliest first.

    A column that is named as a mass may be in any unit, such as 10¹⁰ M☉.
    """
    sort_keys = {}
    for column in columns:
        values = numeric[column.name]
        values = values[:: 1 + len(values) // SAMPLE_ROWS]
        is_named = _get_rank(column, "mass") < UNMATCHED_RANK or column.is_described_as("mass")
        if is_plausible_mass(values) or (is_named and not is_count_or_constant(values)):
            sort_keys[column.name] = (
                column.is_uncertainty or (is_observable(column) and not is_named),
                not (is_named and column.is_stellar),
                column.conflicts_with("mass"),
                not is_named,
            )
    return sorted(sort_keys, key=sort_keys.__getitem__)


def rank_redshift_choices(columns: Mapping[ColumnMetadata, np.ndarray]) -> list[str]:
    """Return every column that could be a redshift, velocity or distance, the likeliest first."""
    sort_keys = {}
    for column, values in columns.items():
        median = compute_nanmedian(values)
        is_velocity = MIN_HUBBLE_FLOW_VELOCITY < median < 1e5
        is_plausible = is_velocity or column.is_distance or is_plausible_redshift(values)
        is_positive = np.sum(values < -0.01) < 0.3 * np.sum(values > 0)
        if is_plausible and is_positive and len(np.unique(values[values > 0])) > 10:
            sort_keys[column.name] = (
                column.is_uncertainty,
                _get_rank(column, "redshift") > BARE_Z_RANK,
                is_observable(column) or column.conflicts_with("redshift"),
                "z" not in column.name.lower() and not column.is_velocity,
                not column.is_observer_distance,
                median > 1.5 and not is_velocity,
            )
    return sorted(sort_keys, key=sort_keys.__getitem__)


def _get_rank(column: ColumnMetadata, role: str) -> int:
    return UNMATCHED_RANK if (rank := column.get_name_rank(role)) is None else rank


def _is_plausible(role: str, column: ColumnMetadata, rank: int, numeric: ColumnArrays) -> bool:
    values = numeric[column.name]
    median = compute_nanmedian(values[values > 0])
    is_explicit = rank < 2 or column.is_described_as(role)
    if role == "mass":
        is_in_range = _is_in_mass_range(values) or (column.is_stellar and median > 0)
        return is_explicit or (is_in_range and not is_count_or_constant(values))
    if role == "redshift":
        siblings = (re.sub(r"\b[zZ]|(?<=_)[zZ]", band, column.name) for band in "iI")
        is_band = rank > BARE_Z_RANK and any(
            name in numeric and name != column.name for name in siblings
        )
        if median > MIN_HUBBLE_FLOW_VELOCITY:  # a velocity, unless it is a Cartesian z or a flux
            return not is_band and (rank != BARE_Z_RANK or "km" in column.unit)
        is_code = rank > BARE_Z_RANK and is_count_or_constant(values)
        return not (is_band or is_code or column.is_velocity) and is_plausible_redshift(values)
    if role.startswith("dist") and not is_explicit:
        return is_plausible_distance(values)
    return not np.isnan(values).all()


def _is_in_mass_range(values: np.ndarray) -> bool:
    median = compute_nanmedian(values[values > 0])
    return 4 < median < 30 or 1e4 < median < 1e14


def _drop_copies(role: str, columns: list[ColumnMetadata], numeric: ColumnArrays) -> list[str]:
    """Return the names of the first column and of those that differ from it."""
    first, *others = (column.name for column in columns)
    return [
        first,
        *(c for c in others if not is_same_measurement(role, numeric[first], numeric[c])),
    ]


def _select_masses(
    candidates: list[ColumnMetadata],
    plausible: list[ColumnMetadata],
    ranks: Ranks,
    numeric: ColumnArrays,
) -> list[str]:
    """Return the best mass and each rival. Only a mass said to be stellar outranks another."""
    candidates = [c for c in candidates if "meta.main" in c.ucd] or candidates
    is_usual = {c: ranks[c] < 2 or _is_in_mass_range(numeric[c.name]) for c in plausible}
    is_usual |= {c: True for c in plausible if c.is_described_as("mass")}
    best = min(candidates, key=lambda c: (not is_usual[c], ranks[c], not c.is_stellar))
    if ranks[best] == 0:
        return _drop_copies("mass", [c for c in candidates if ranks[c] == 0], numeric)
    if best.is_stellar:
        rivals = [c for c in candidates if c.is_stellar or c.is_described_as("mass")]
    else:  # a word such as "dust" must not let a total mass win over a stellar one
        rivals = candidates + [
            c
            for c in plausible
            if c not in candidates
            and c.is_stellar
            and not (c.is_uncertainty or GROUP_PATTERN.search(c.text))
        ]
    # In another unit, a rival is told from an error or a ratio by how closely it follows the mass.
    rivals = [
        c
        for c in rivals
        if c != best
        and (
            is_usual[c] == is_usual[best]
            or compute_rank_correlation(numeric[c.name], numeric[best.name]) > 0.5
        )
    ]
    names = _drop_copies("mass", [best, *rivals], numeric)
    stellar = {c.name for c in plausible if c.is_stellar}
    return sorted(names, key=lambda name: name not in stellar)


def _select_redshifts(
    candidates: list[ColumnMetadata],
    columns: list[ColumnMetadata],
    ranks: Ranks,
    numeric: ColumnArrays,
) -> list[str]:
    """Return the best redshift and each rival. A name such as Z may be a metallicity's."""
    ambiguous = [
        c for c in candidates if ranks[c] >= BARE_Z_RANK and not c.is_described_as("redshift")
    ]
    contradicted = [c for c in ambiguous if rises_with_brightness(numeric[c.name], numeric)]
    candidates = [c for c in candidates if c not in contradicted] or candidates
    best = candidates[0]
    values, names = numeric[best.name], _drop_copies("redshift", candidates, numeric)[1:]
    differing = [c for c in candidates if c.name in names]
    ties = [c.name for c in differing if ranks[c] == ranks[best]]
    if ranks[best] == BARE_Z_RANK and np.nanmax(values) < MAX_METALLICITY:
        ties = names
    if best in ambiguous:  # it must agree with the table's distances, if it has any
        correlations = {
            c.name: compute_rank_correlation(values, numeric[c.name])
            for c in columns
            if c.name in numeric
            and c.is_observer_distance
            and compute_nanmedian(numeric[c.name]) > MIN_OBSERVER_DISTANCE
            and is_plausible_distance(numeric[c.name])
        }
        agreement = max(correlations.values(), default=None)
        if best in contradicted if agreement is None else agreement < 0.5:
            return [*correlations, best.name, *ties, ""]
    # Of several measures of one redshift, prefer a much more complete one, then the name.
    counts = {c: np.sum(numeric[c.name] > 0) for c in candidates}
    max_count = max(counts[c] for c in candidates if c not in differing)
    equivalent = [c for c in candidates if c not in differing and counts[c] >= 0.9 * max_count]
    best = next((c for c in equivalent if ranks[c] in (0, BARE_Z_RANK)), equivalent[0])
    more_complete = [
        c.name for c in differing if ranks[c] == BARE_Z_RANK and max_count < 0.9 * counts[c]
    ]
    return [best.name, *(ties or more_complete)]
