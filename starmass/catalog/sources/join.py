"""A left join of another table to the catalogue's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog.columns.ids import are_rounded
from starmass.catalog.columns.roles import is_id_name, normalize_name
from starmass.catalog.question import Question
from starmass.catalog.sources.matching import Match, compute_separations, match_ids, match_positions
from starmass.catalog.sources.source_table import METADATA_KEYS, SourceTable
from starmass.errors import InputError
from starmass.runtime.limits import get_limit_label, get_limits

MAX_JOINS, MAX_RADIUS = 8, 3600.0
MAX_ID_SEPARATION = 60.0  # arcsec; ids that pair rows farther apart belong to other galaxies
MAX_CHANCE_FRACTION = 0.05  # of the matches; more brings a warning
DUPLICATE_CHOICES = {"first": "take the first row", "missing": "leave them unmatched"}
NAME_CHOICES = {
    "keep": "keep the catalogue's",
    "replace": "take the joined table's",
    "both": "keep both, with a number after the joined one",
}


@dataclass(frozen=True)
class JoinOptions:
    """The settings `join_on`, `join_radius`, `join_duplicates` and `join_names`."""

    on: str = "auto"
    radius: float = 1.0
    duplicates: str | None = None
    names: str | None = None

    def restrict_to(self, table: SourceTable) -> JoinOptions:
        """Return these options for one of several tables: "auto" if it lacks the key in `on`."""
        keys = ("sky", *(name.lower() for name in table.raw))
        return self if self.on.rpartition("=")[2].lower() in keys else replace(self, on="auto")

    def __post_init__(self) -> None:
        if not 0 < self.radius <= MAX_RADIUS:
            raise InputError(
                f"join_radius must be above 0 and at most {MAX_RADIUS:g} arcsec, not {self.radius}."
            )
        for name, choices in (("duplicates", DUPLICATE_CHOICES), ("names", NAME_CHOICES)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"join_{name} must be {' or '.join(choices)}, not {value!r}.")


def join_table(ours: SourceTable, theirs: SourceTable, options: JoinOptions) -> pd.DataFrame:
    """Return every row of `ours` with the columns of its match in `theirs`, and a note on that."""
    if (width := ours.raw.shape[1] + theirs.raw.shape[1]) > get_limits().columns:
        raise InputError(
            f"With {theirs.name} there are {width:,} columns, past {get_limit_label()} of "
            f"{get_limits().columns:,}."
        )
    positions: list = [_read_positions(ours), _read_joined_positions(theirs, ours)]
    match, key, method, is_doubtful = _match_rows(ours, theirs, positions, options)
    if (ambiguous_count := int(match.is_ambiguous.sum())) and not options.duplicates:
        text = f"{theirs.name} has several rows for {ambiguous_count:,} galaxies. Which counts?"
        raise Question(text, "join_duplicates", "", DUPLICATE_CHOICES)
    rows = np.where(match.is_ambiguous & (options.duplicates == "missing"), -1, match.rows)

    omitted = {key} | {c for r in ("ra", "dec") if all(positions) for c in theirs.candidates[r]}
    joined = {
        c: _take_rows(theirs.raw[c], rows, ours.raw.index) for c in theirs.raw if c not in omitted
    }
    names = _name_columns(ours, theirs, joined, rows, options)
    for attribute in METADATA_KEYS:
        kept = {c: value for c, value in ours.attrs[attribute].items() if c not in names.values()}
        stated = theirs.attrs[attribute]
        ours.attrs[attribute] = kept | {
            new: stated[old] for old, new in names.items() if old in stated
        }

    matched = rows[rows >= 0]
    text = f"Joined {theirs.name} {method}: {len(matched):,} of {len(rows):,} galaxies matched"
    if all(positions) and len(separations := compute_separations(positions, rows)):
        median, tail = np.quantile(separations, [0.5, 0.95])
        text += f", a median of {median:.2f}″ apart (95% within {tail:.2f}″)"
    text += "."
    if ambiguous_count:
        choice = DUPLICATE_CHOICES[str(options.duplicates)]
        text += f" {ambiguous_count:,} had several rows, and the rule is to {choice}."
    if shared_count := int(np.sum(np.bincount(matched)[matched] > 1)):
        text += f" {shared_count:,} share their match with another galaxy."
    ours.attrs["notes"] += [Note(f"{theirs.name}: {n}", "file") for n in theirs.attrs["notes"]]
    ours.attrs["notes"] += [Note(text, "join", "warning" if is_doubtful else "info")]
    return ours.add_columns({new: joined[old] for old, new in names.items()})


def _read_positions(table: SourceTable) -> tuple | None:
    has_positions = {"ra", "dec"} <= table.candidates.keys()
    return (table.read_role("ra"), table.read_role("dec")) if has_positions else None


def _read_joined_positions(theirs: SourceTable, ours: SourceTable) -> tuple | None:
    """Read positions without a question, which the catalogue's settings could not answer.

    The likeliest columns are taken, in the catalogue's unit if their own is ambiguous.
    """
    theirs.candidates |= {role: theirs.candidates[role][:1] for role in theirs.candidates}
    try:
        return _read_positions(theirs)
    except Question:
        theirs.units = {"ra": ours.units.get("ra", "deg")}
        return _read_positions(theirs)


def _match_rows(
    ours: SourceTable, theirs: SourceTable, positions: list, options: JoinOptions
) -> tuple[Match, str, str, bool]:
    """Return the match, the joined table's key, a description, and whether it is doubtful."""
    reason = f"it shares no id with {ours.name}"
    for our_key, their_key in _iter_key_pairs(ours, theirs, options.on):
        match = match_ids(ours.raw[our_key], theirs.raw[their_key])
        label = our_key if our_key == their_key else f"{our_key}={their_key}"
        if not (match.rows >= 0).any():
            reason = f"no value of {label} is in both tables"
            continue
        separations = compute_separations(positions, match.rows) if all(positions) else np.empty(0)
        is_far = len(separations) > 0 and np.median(separations) > MAX_ID_SEPARATION
        if options.on == "auto" and is_far:
            continue
        is_named_alike = normalize_name(our_key) == normalize_name(their_key)
        if options.on == "auto" and not (is_named_alike or len(separations)):
            text = f"Is {their_key} in {theirs.name} the same id as {our_key} in {ours.name}?"
            raise Question(text, "join_on", "", {label: "yes, join on these"})
        return match, their_key, f"by {label}", bool(is_far)
    if not all(positions):
        lacking = theirs.name if positions[0] else ours.name
        raise InputError(
            f"{theirs.name} cannot be joined: {reason}, and {lacking} has no RA and Dec. Name the "
            "two id columns to join on, as OURS=THEIRS."
        )
    match, chance_count = match_positions(positions[0], positions[1], options.radius)
    if not (matched_count := np.sum(match.rows >= 0)):
        raise InputError(
            f"No row of {theirs.name} lies within {options.radius:g}″ of a galaxy. Check that the "
            "tables cover the same sky, or widen the radius of the join."
        )
    method = (
        f"on the sky within {options.radius:g}″, where about {chance_count:,.0f} match by chance"
    )
    return match, "", method, bool(chance_count > MAX_CHANCE_FRACTION * matched_count)


def _iter_key_pairs(ours: SourceTable, theirs: SourceTable, on: str) -> Iterator[tuple[str, str]]:
    """Yield the pairs of id columns to try: the user's, those named alike, then each table's id."""
    if on == "sky":
        return
    if on != "auto":
        keys = (on, on) if on in ours.raw or "=" not in on else on.split("=", 1)
        ours_by_name, theirs_by_name = ({c.lower(): c for c in t.raw} for t in (ours, theirs))
        for table, by_name, key in zip(
            (ours, theirs), (ours_by_name, theirs_by_name), keys, strict=True
        ):
            if key.lower() not in by_name:
                raise InputError(f"{table.name} has no column {key} to join on.")
        yield ours_by_name[keys[0].lower()], theirs_by_name[keys[1].lower()]
        return
    our_ids, their_ids = (table.candidates.get("id", []) for table in (ours, theirs))
    their_names = {normalize_name(name): name for name in theirs.raw}
    pairs = [
        (name, other)
        for name in dict.fromkeys([*our_ids, *ours.raw])
        if (other := their_names.get(normalize_name(name)))
        and (name in our_ids or other in their_ids or is_id_name(name))
        and (name in our_ids or other in their_ids or _is_mostly_unique(theirs.raw[other]))
    ]
    for name, other in dict.fromkeys([*pairs, *zip(our_ids, their_ids, strict=False)]):
        if not (are_rounded(ours.raw[name]) or are_rounded(theirs.raw[other])):
            yield name, other


def _is_mostly_unique(column: pd.Series) -> bool:
    return column.head(10_000).nunique() > column.head(10_000).count() / 2


def _take_rows(column: pd.Series, rows: np.ndarray, index: pd.Index) -> pd.Series:
    """Return the column at `rows`, missing at −1. Integers stay exact."""
    is_exact = column.dtype.kind in "iub" and (rows < 0).any()
    values = (column.convert_dtypes() if is_exact else column).array
    return pd.Series(pd.api.extensions.take(values, rows, allow_fill=True), index)


def _name_columns(
    ours: SourceTable,
    theirs: SourceTable,
    joined: dict[str, pd.Series],
    rows: np.ndarray,
    options: JoinOptions,
) -> dict[str, str]:
    """Return the new name of each joined column to keep. A copy of one of ours is dropped."""
    clashes = [
        n for n in joined if n in ours.raw and not _is_copy(ours, theirs, n, joined[n], rows)
    ]
    their_ids = theirs.candidates.get("id", []) if "id" in ours.candidates else []
    if (undecided := [name for name in clashes if name not in their_ids]) and not options.names:
        raise Question(
            f"{ours.name} and {theirs.name} both have {format_truncated_list(undecided)}, with "
            "different values. Which counts?",
            "join_names",
            "",
            NAME_CHOICES,
        )
    names = {name: name for name in joined if name not in ours.raw}
    for name in clashes:
        if options.names == "both" or name in their_ids:
            numbered = (f"{name}_{number}" for number in count(2))
            names[name] = next(new for new in numbered if new not in (*ours.raw, *joined))
        elif options.names == "replace":
            names[name] = name
    return names


def _is_copy(
    ours: SourceTable, theirs: SourceTable, name: str, joined: pd.Series, rows: np.ndarray
) -> bool:
    """Return whether a joined column adds nothing: each value it has is ours, to rounding."""
    is_matched = rows >= 0
    if name in ours.numeric and name in theirs.numeric:
        our_values, values = ours.numeric[name][is_matched], theirs.numeric[name][rows[is_matched]]
        return bool((np.isclose(our_values, values, rtol=1e-5, atol=0) | np.isnan(values)).all())
    our_text, text = (c[joined.notna()].astype("str").str.strip() for c in (ours.raw[name], joined))
    return our_text.equals(text)
