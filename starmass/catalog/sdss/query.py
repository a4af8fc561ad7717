"""SkyServer queries and their SQL. The only user input that reaches the SQL is numeric."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from starmass.errors import InputError

RELEASES = (16, 17, 18, 19)
ALL_PLATES = range(2**14)  # a specObjID has 14 bits for the plate
SLICE_WIDTH = 0.005  # filaments are traced in redshift slices this thick
MARGIN = 5.0  # degrees around the region, where the nearest filament may lie
FULL_SPANS = {"z": math.inf, "RA": 360, "Dec": 180}

Range = tuple[float, float]


class MassCatalog(NamedTuple):
    label: str
    table: str
    column: str = "logMass"
    # A specObjID encodes the pipeline's version, and the fits of BOSS spectra are of older ones.
    join: str = "m.plate = s.plate AND m.mjd = s.mjd AND m.fiberID = s.fiberID"
    imf: str = "Kroupa"
    alias: str = "logMass"  # its name in a pull
    caveat: str = ""

    @property
    def description(self) -> str:
        return f"{self.label} ({self.table}.{self.column})"


def _build_firefly_catalog(library: str) -> MassCatalog:
    column = f"Chabrier_{library}_total_mass"
    caveat = (
        "Firefly's masses lie on two scales: those from the SDSS spectrograph are about 0.5 dex "
        "above those from BOSS's, which follow the light in the fibre."
    )
    catalog = MassCatalog(f"Firefly, {library} library", "sdssEbossFirefly", column)
    return catalog._replace(imf="Chabrier", alias=column, caveat=caveat)


def _build_wisconsin_catalog(models: str) -> MassCatalog:
    catalog = MassCatalog(f"Wisconsin PCA, {models} models", f"stellarMassPCAWisc{models}")
    return catalog._replace(column="mstellar_median", join=f"{catalog.join} AND m.warning = 0")


MASS_CATALOGS = {
    "firefly-miles": _build_firefly_catalog("MILES"),
    "firefly-elodie": _build_firefly_catalog("ELODIE"),
    "portsmouth": MassCatalog("Portsmouth, passive", "stellarMassPassivePort"),
    "portsmouth-starforming": MassCatalog("Portsmouth, star-forming", "stellarMassStarformingPort"),
    "wisconsin": _build_wisconsin_catalog("BC03"),
    "wisconsin-m11": _build_wisconsin_catalog("M11"),
    "granada": MassCatalog("Granada, early, dust", "stellarMassFSPSGranEarlyDust"),
    "granada-no-dust": MassCatalog("Granada, early, no dust", "stellarMassFSPSGranEarlyNoDust"),
    "granada-wide": MassCatalog("Granada, wide, dust", "stellarMassFSPSGranWideDust"),
    "granada-wide-no-dust": MassCatalog("Granada, wide, no dust", "stellarMassFSPSGranWideNoDust"),
    "mpa-jhu": MassCatalog(
        "MPA-JHU",
        "galSpecExtra",
        "lgm_tot_p50",
        "m.specObjID = s.specObjID",
        caveat="MPA-JHU fitted DR8's spectra only, so it has no mass for any BOSS galaxy.",
    ),
}
# For BOSS galaxies the pipeline's best fit is often a false quasar, so SDSS gives NOQSO values.
SPECTROGRAPH_SUFFIXES = {"s.instrument = 'BOSS'": "_noqso", "s.instrument <> 'BOSS'": ""}
POSITION_COLUMNS = (
    "s.ra, s.dec, CASE WHEN s.instrument = 'BOSS' THEN s.z_noqso ELSE s.z END AS redshift"
)
BAND_COLUMNS = ("p.modelMag", "p.cModelMag", "p.err", "p.extinction", "s.spectroFlux", "s.snMedian")


@dataclass(frozen=True)
class SelectStatement:
    """A SELECT statement that can be counted, or narrowed to a range of plates."""

    columns: tuple[str, ...]  # as lines
    tables: str
    where: tuple[str, ...]

    def __str__(self) -> str:
        columns, conditions = ",\n  ".join(self.columns), "\n  AND ".join(self.where)
        return f"SELECT {columns}\nFROM {self.tables}\nWHERE {conditions}"

    @property
    def names(self) -> list[str]:
        """The columns of the reply."""
        return [c.replace(".", " ").split()[-1] for c in ",".join(self.columns).split(",")]

    def to_count_statement(self) -> SelectStatement:
        return replace(self, columns=("COUNT(*) AS n",))

    def restrict_to_plates(self, plates: range) -> SelectStatement:
        condition = f"s.plate BETWEEN {plates[0]} AND {plates[-1]}"
        return self if plates == ALL_PLATES else replace(self, where=(*self.where, condition))


@dataclass(frozen=True)
class Query:
    """A slice of SDSS.

    Parameters
    ----------
    z_range : (float, float)
        Both ends are included.
    release : int
        The data release, 16 to 19.
    masses : str
        A key of `MASS_CATALOGS`. Galaxies that it has no mass for are kept.
    ra_range, dec_range : (float, float)
        In degrees. An RA range that falls, such as (350, 10), runs through RA = 0.
    secure_redshifts : bool
        Keep only the spectra with no redshift warning.
    """

    z_range: Range
    release: int = 16
    masses: str = "firefly-miles"
    ra_range: Range = (0.0, 360.0)
    dec_range: Range = (-90.0, 90.0)
    secure_redshifts: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.z_range[0] < self.z_range[1] <= 7:
            raise InputError("The redshift range must rise, and lie within 0 to 7.")
        if not -90 <= self.dec_range[0] < self.dec_range[1] <= 90:
            raise InputError("The Dec range must rise, and lie within −90° to 90°.")
        if not all(0 <= ra <= 360 for ra in self.ra_range) or len(set(self.ra_range)) < 2:
            raise InputError("The RA range must have two different ends, within 0° to 360°.")
        if self.release not in RELEASES:
            raise InputError(f"The release must be from {RELEASES[0]} to {RELEASES[-1]}.")
        if self.masses not in MASS_CATALOGS:
            raise InputError(f"The mass catalogue must be one of {', '.join(MASS_CATALOGS)}.")

    @property
    def provenance(self) -> dict[str, str]:
        """What a pull's file records. Queries that differ have different names, "catalog"."""
        masses = MASS_CATALOGS[self.masses]
        spans = {"z": self.z_range, "RA": self.ra_range, "Dec": self.dec_range}
        limits = [
            f"{axis} {a:.10g} to {b:.10g}"
            for axis, (a, b) in spans.items()
            if b - a < FULL_SPANS[axis]
        ]
        limits += ["secure redshifts"] * self.secure_redshifts
        return {
            "catalog": f"SDSS DR{self.release}, {', '.join(limits)} "
            f"({masses.label}; {masses.imf} IMF)",
            "release": f"DR{self.release}",
            "masses": masses.description,
            "imf": masses.imf,
            "query": " ".join(str(self.galaxies).split()),
        }

    @property
    def stem(self) -> str:
        """A short file name, without an extension, that no other query has."""
        digest = hashlib.sha256(self.provenance["catalog"].encode()).hexdigest()[:6]
        return (
            f"DR{self.release}_{self.masses}_z{self.z_range[0]:.3f}-{self.z_range[1]:.3f}_{digest}"
        )

    @property
    def galaxies(self) -> SelectStatement:
        """The galaxies with their photometry. The LEFT JOIN keeps those without a mass."""
        masses = MASS_CATALOGS[self.masses]
        columns = (
            "s.specObjID, s.plate, s.mjd, s.fiberID, s.instrument",
            POSITION_COLUMNS,
            f"m.{masses.column} AS {masses.alias}",
            *(", ".join(f"{kind}_{band}" for band in "ugriz") for kind in BAND_COLUMNS),
            "s.sn2_i",
        )
        tables = (
            "SpecObj AS s\nJOIN PhotoObj AS p ON p.objID = s.bestObjID\n"
            f"LEFT JOIN {masses.table} AS m ON {masses.join}"
        )
        return SelectStatement(columns, tables, self._build_conditions())

    @property
    def positions(self) -> SelectStatement:
        """Every galaxy of the whole slices that the range touches, in and around the region."""
        low, high = (round(z / SLICE_WIDTH, 6) for z in self.z_range)
        z_range = round(math.floor(low) * SLICE_WIDTH, 3), round(math.ceil(high) * SLICE_WIDTH, 3)
        south, north = max(self.dec_range[0] - MARGIN, -90), min(self.dec_range[1] + MARGIN, 90)
        margin = math.ceil(MARGIN / math.cos(math.radians(max(-south, north))))
        west, east = self.ra_range
        is_full_circle = ((east - west) % 360 or 360) + 2 * margin >= 360
        ra_range = (0, 360) if is_full_circle else ((west - margin) % 360, (east + margin) % 360)
        wider = replace(self, z_range=z_range, ra_range=ra_range, dec_range=(south, north))
        return SelectStatement((POSITION_COLUMNS,), "SpecObj AS s", wider._build_conditions())

    def _build_conditions(self) -> tuple[str, ...]:
        def format_range(column: str, low: float, high: float) -> str:
            return f"s.{column} BETWEEN {low:.10g} AND {high:.10g}"

        spectra = [
            f"{spectrograph} AND s.class{suffix} = 'GALAXY' AND "
            + format_range(f"z{suffix}", *self.z_range)
            + (f" AND s.zWarning{suffix} = 0" if self.secure_redshifts else "")
            for spectrograph, suffix in SPECTROGRAPH_SUFFIXES.items()
        ]
        conditions = ["(({})\n    OR ({}))".format(*spectra)]
        west, east = self.ra_range
        if west > east:
            conditions.append(f"({format_range('ra', west, 360)} OR {format_range('ra', 0, east)})")
        elif east - west < 360:
            conditions.append(format_range("ra", west, east))
        if self.dec_range[1] - self.dec_range[0] < 180:
            conditions.append(format_range("dec", *self.dec_range))
        return tuple(conditions)
