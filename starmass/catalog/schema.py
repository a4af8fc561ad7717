"""What the columns of a catalogue mean: the role, unit and label of each, and the bands."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from features.design.bands import Band, find_nearest_band

# The values of `Catalog.left_out`: why a column is not a default covariate.
REASON_MASS_DERIVED = "derived from the stellar mass, or from the same fit"
REASON_MASS_FORMULA = "part of a formula that gives the mass exactly"
REASON_FILL_VALUE = "blank or filled in where the mass is missing"
REASON_DISTRIBUTION_SHIFT = "unlike its other values where the mass is missing"
REASON_UNVERIFIED = "not a recognised observable, and too few masses are missing to check it"
REASON_UNRECOGNISED = "not a recognised observable"
REASON_HALO_MASS = "a halo mass, which is often assigned from the stellar mass"
REASON_WEB_MEASURE = "another measure of the place in the cosmic web"
REASON_LABEL = "a label, not a measurement"
REASON_MOSTLY_MISSING = "missing for most galaxies"
REASON_CONSTANT = "empty or constant"
DUPLICATE_REASONS = {kind: f"another copy of the {kind}" for kind in ("position", "redshift")}

SPECTROGRAPHS = ("SDSS", "BOSS")  # as coded in the column `instrument`
FIREFLY_PATTERN = re.compile(r"(?i)firefly|(chabrier|kroupa|salpeter)_(miles|elodie|stelib)")


@dataclass(frozen=True)
class Column:
    """A column of `Catalog.table`."""

    name: str
    label: str  # as in the middle of a sentence
    unit: str = ""  # as astropy spells it
    role: str | None = None

    @property
    def title(self) -> str:
        """The label of an axis, such as "Distance to a knot (Mpc)"."""
        label = self.label.capitalize() if self.role else self.label
        return f"{label} ({self.unit})".replace("dex(solMass)", "log₁₀ M☉").removesuffix(" ()")


OUTCOME_COLUMN = Column("log_mass", "stellar mass", "dex(solMass)", "mass")
STANDARD_COLUMNS = {
    column.name: column
    for column in (
        Column("id", "galaxy id", "", "id"),
        OUTCOME_COLUMN,
        Column("ra", "right ascension", "deg", "ra"),
        Column("dec", "declination", "deg", "dec"),
        Column("redshift", "redshift", "", "redshift"),
        Column("plate", "plate", "", "plate"),
        Column("dist_filament", "distance to a filament", "Mpc", "dist_filament"),
        Column("dist_knot", "distance to a knot", "Mpc", "dist_knot"),
        Column("dist_mode", "distance to a density mode", "Mpc", "dist_mode"),
        Column("instrument", "Spectrograph (0 SDSS, 1 BOSS)"),
    )
}
# In a simulation box. Elsewhere z is a band, so these names are standard only with their role.
BOX_COLUMNS = {axis: Column(axis, f"position along {axis}", "Mpc", axis) for axis in "xyz"}
ROLES = {
    column.role: column.label for column in (STANDARD_COLUMNS | BOX_COLUMNS).values() if column.role
}


@dataclass(frozen=True)
class Schema:
    """The meaning of a catalogue's columns: `schema[name]` is the `Column` of any name.

    Attributes
    ----------
    stated_units : tuple of (str, str)
        The columns whose unit the file states, with the unit.
    bands : tuple of Band
        The photometry, in order of wavelength.
    outcome : Column
        The quantity that some galaxies lack.
    """

    stated_units: tuple[tuple[str, str], ...] = ()
    bands: tuple[Band, ...] = ()
    outcome: Column = OUTCOME_COLUMN

    def __getitem__(self, name: str) -> Column:
        units = {b.column: "mag" for b in self.bands if b.kind in ("magnitude", "extinction")}
        return STANDARD_COLUMNS.get(name) or Column(
            name, name, (units | dict(self.stated_units)).get(name, "")
        )

    def get_units(self, names: Iterable[str]) -> dict[str, str]:
        """Return the unit of each of these columns that has one."""
        return {name: unit for name in names if (unit := self[name].unit)}

    @property
    def magnitude_column(self) -> str | None:
        """The column of the magnitude nearest to the r band, if there is any."""
        magnitudes = [band for band in self.bands if band.kind == "magnitude"]
        return find_nearest_band(magnitudes).column if magnitudes else None


ENVIRONMENT_LABELS = {
    "log_density_5": "density to the 5th neighbour",
    "log_density_20": "density to the 20th neighbour",
    "group_id": "group number",
    "group_members": "number of group members",
    "group_richness": "group richness",
    "dist_group": "distance to a rich group",
}


def describe_mass_origin(mass_column: str, instrument: float | None) -> str:
    """Describe the scale of a mass, as in "Firefly's scale for BOSS spectra"."""
    is_firefly = FIREFLY_PATTERN.search(mass_column)
    scale = "Firefly's scale" if is_firefly else f"the scale of {mass_column}"
    if instrument is None or math.isnan(instrument):
        return scale
    return f"{scale} for {SPECTROGRAPHS[int(instrument)]} spectra"
