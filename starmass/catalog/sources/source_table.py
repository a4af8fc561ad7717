"""A table as it was read, with the tentative roles that joins and definitions need."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from debias.notes import Note
from starmass.catalog.columns.proposal import propose_roles, resolve_role_candidates
from starmass.catalog.columns.standardization import (
    infer_unit,
    parse_role_column,
    standardize_values,
)
from starmass.catalog.sources.build import read_columns

DROPPED_ROW_CODES = ("zero-rows", "total-rows", "repeated-rows")
METADATA_KEYS = ("units", "ucds", "descriptions")


@dataclass(eq=False)
class SourceTable:
    """A table before it becomes a catalogue.

    Parameters
    ----------
    source : DataFrame
        As `read_table` returns it.
    name : str
    cosmology : str
    roles, units : mapping of str to str
        The user's. A role whose column the table lacks is ignored: another table may bring it.

    Attributes
    ----------
    raw : DataFrame
        The rows that are galaxies, without `attrs`.
    attrs : dict
        Those of `source`, with notes on the other rows.
    """

    source: pd.DataFrame
    name: str
    cosmology: str
    roles: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        notes, attrs = list[Note](), self.source.attrs
        self.raw, self.metadata, self.numeric = read_columns(self.source, notes)
        dropped = [note for note in notes if note.code in DROPPED_ROW_CODES]
        self.attrs = attrs | {key: dict(attrs.get(key, {})) for key in METADATA_KEYS}
        self.attrs["notes"] = [*attrs.get("notes", ()), *dropped]

    @cached_property
    def candidates(self) -> dict[str, list[str]]:
        """The columns that could have each role."""
        names = {name.lower() for name in self.raw}
        given = [(r, c) for r, c in self.roles.items() if not c or c.strip().lower() in names]
        return propose_roles(self.raw, self.metadata, self.numeric, given)

    def read_role(self, role: str) -> np.ndarray:
        """Return the values (n,) of "ra", "dec" or "redshift", in the standard unit."""
        column = resolve_role_candidates({role: self.candidates[role]}, self.name, True)[role]
        cells = parse_role_column(role, self.raw[column], self.numeric.get(column))
        given = self.units.get(role) or "rad" * (role == "dec" and self.units.get("ra") == "rad")
        unit = given or self.metadata[column].unit if column in self.numeric else "deg"
        unit = unit or infer_unit(role, self.metadata[column], cells.to_numpy())
        return standardize_values(role, cells, unit, self.cosmology, [])

    def add_columns(self, columns: Mapping[str, object]) -> pd.DataFrame:
        """Return `raw` with these columns added or replaced, and with `attrs`."""
        added = pd.DataFrame(columns, self.raw.index)
        table = pd.concat([self.raw.drop(columns=[*columns], errors="ignore"), added], axis=1)
        table.attrs = self.attrs
        return table
