"""A catalogue of galaxies, ready for analysis."""

from collections.abc import Callable, Hashable, Iterable
from copy import copy
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from debias.notes import Note
from starmass.catalog.cosmology import DEFAULT_COSMOLOGY
from starmass.catalog.question import Question
from starmass.catalog.schema import (
    REASON_FILL_VALUE,
    REASON_MASS_DERIVED,
    Schema,
    describe_mass_origin,
)
from starmass.errors import InputError
from starmass.published import PAPER, PublishedCatalog


@dataclass(frozen=True, eq=False)
class Truth:
    """The true parameters of a mock survey. Arrays follow the rows of the catalogue."""

    slopes: dict[str, float]  # the `total` slope on each scale: "log" and "linear"
    direct_slopes: dict[str, float]  # the part of the planted trend that photometry does not show
    mean: np.ndarray  # E[log10 mass | the galaxy's columns]
    log_mass: np.ndarray  # every mass, the unmeasured ones too
    propensity: np.ndarray  # the probability that the mass is measured
    filaments: pd.DataFrame  # points along them: ra, dec, z_low, z_high, filament
    knots: pd.DataFrame  # ra, dec, z_low, z_high
    modes: pd.DataFrame  # ra, dec, z_low, z_high

    @property
    def slope(self) -> float:
        """The `total` slope in dex/Mpc."""
        return self.slopes["linear"]


@dataclass(frozen=True, eq=False)
class Shuffles:
    """A catalogue's shuffled skies, which are computed when they are first loaded.

    Attributes
    ----------
    key : hashable or None
        Identifies them in the store.
    load : callable
        Returns a table for each sky, under the catalogue's index: the distances to its web, the
        comoving `x`, `y` and `z`, and in a survey the `patch`. With True, the environment too.
    columns : frozenset of str
        The catalogue's columns that are recomputed on each sky. The others keep their values.
    """

    key: Hashable | None
    load: Callable[[bool], list[pd.DataFrame]]
    columns: frozenset[str]


@dataclass(frozen=True, eq=False)
class Catalog:
    """Galaxies under standard column names.

    Attributes
    ----------
    table : DataFrame of shape (n, k)
        `id` (text, unique) and `log_mass` (log10 M☉); then those of `ra dec redshift plate
        dist_filament dist_knot dist_mode` that exist; then every other numeric column under its own
        name. Missing values are NaN.
    raw : DataFrame
        The same rows, as read.
    schema : Schema
        The role, unit and label of each column of `table`, and the photometric bands.
    covariates : tuple of str
        The default covariates.
    left_out : dict of str to str
        Why each other column is not among them.
    notes : tuple of Note
        Conversions, discarded values and warnings from reading the table.
    """

    name: str
    table: pd.DataFrame
    raw: pd.DataFrame
    schema: Schema
    covariates: tuple[str, ...]  # the proposal; of the columns with a role, only `redshift`
    left_out: dict[str, str]  # why each other column of `table` is not proposed
    roles: tuple[tuple[str, str], ...]  # (role, column of `raw`)
    mass_scale: str | None  # "linear", "log10" or "ln"; None without masses
    digest: str  # SHA-256 of `table`, the roles and any positions read from a file
    units: tuple[tuple[str, str], ...] = ()  # (role, the unit that its column was in)
    given: tuple[str, ...] = ()  # the roles that the user filled, or said to be absent
    photometric: bool = False  # whether the redshifts are photometric
    cosmology: str = DEFAULT_COSMOLOGY
    simulated: bool = False
    published: PublishedCatalog | None = None  # if the file is a built-in catalogue
    notes: tuple[Note, ...] = ()
    positions: pd.DataFrame | None = None  # a denser slice to trace on: ra, dec, redshift
    truth: Truth | None = None
    tracers: str | None = None  # "groups" or "galaxies", if starmass traced the distances
    shuffles: Shuffles | None = None
    web_question: Question | None = None  # what must be answered before there are distances
    definitions: tuple[tuple[str, str], ...] = ()  # (name, expression) of the user's columns
    mass_error: InputError | None = None  # with no mass column: raised by jobs that need a mass

    @property
    def is_paper(self) -> bool:
        """Whether this is the catalogue of Zhang, Giessing & Chen."""
        return self.published == PAPER

    def require_mass(self) -> None:
        """Raise a copy of `mass_error`, if there is one."""
        if self.mass_error:
            raise copy(self.mass_error)

    def mass_origin(self, galaxy: pd.Series) -> str:
        """Describe the mass scale of a row, as in "Firefly's scale for BOSS spectra"."""
        if self.simulated:
            return "the simulation's scale"
        provenance = self.raw.attrs.get("provenance", {})
        masses = provenance.get("masses") or dict(self.roles).get("mass", self.name)
        return describe_mass_origin(masses, galaxy.get("instrument"))

    def predictors(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return these columns' names in `table`, deduplicated; reject the id and the outcome."""
        columns = tuple(dict.fromkeys(map(self.column, names)))
        if {"id", self.schema.outcome.name} & set(columns):
            raise InputError("Neither the id nor the mass itself can be a covariate.")
        return columns

    def tells_mass(self, name: str) -> bool:
        """Return whether a column is the mass, or is derived from it or from the same fit."""
        is_derived = self.left_out.get(name) in (REASON_MASS_DERIVED, REASON_FILL_VALUE)
        return is_derived or name == self.schema.outcome.name

    def column(self, name: str) -> str:
        """Return the name in `table` of a column, given that name or its name in the file."""
        if name in self.table:
            return name
        for role, column in self.roles:
            if column == name:
                return self.schema.outcome.name if role == "mass" else role
        if name in self.raw:
            raise InputError(f"Column {name} of {self.name} holds no numbers.")
        spellings = {column.lower(): column for column in (*self.table, *self.raw)}
        matches = [spellings[match] for match in get_close_matches(name.lower(), spellings)]
        hint = f" Did you mean {' or '.join(matches)}?" if matches else ""
        raise InputError(f"{self.name} has no column {name}.{hint}")
