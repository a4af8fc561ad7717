"""The third stage: the galaxies that pass the cuts."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debias import Note
from debias.aipw.incomplete import UNBOUNDED_RANGE, ValueRange
from debias.weights.outcome_fit import MIN_OUTCOMES
from features.controls.matrix import DISTANCE_COLUMNS, FILAMENT_COLUMN, has_positions
from starmass.catalog import Catalog
from starmass.catalog.columns.summary import build_reading_note, require_redshift
from starmass.catalog.columns.variables import Variable, is_expression, read_variable
from starmass.catalog.schema import REASON_MASS_DERIVED
from starmass.catalog.sources.definitions import add_expression_column
from starmass.errors import InputError
from starmass.pipeline.environment import add_environment_columns
from starmass.pipeline.source import run_source_stage
from starmass.pipeline.web import run_web_stage
from starmass.published import PUBLISHED_CATALOGS
from starmass.runtime.store import StageResult, build_cache_key, stage
from starmass.settings.model import Settings

MASS_LIMIT_PENDING_CODE = "mass-limit-pending"
MAX_LOG_MASS = 1000  # a limit above this was meant in M☉


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of a catalogue that pass the cuts.

    Attributes
    ----------
    catalog : Catalog
    rows : ndarray of shape (n,)
        Their indices in `catalog.table`, ascending.
    table : DataFrame of shape (n, k)
    notes : tuple of Note
    mass_range : (float, float)
        The range that the cuts allow, in log10 M☉.
    mass_limits : (float, float) or None
        The same, if masses are missing. No row is then dropped by its mass: a slope weighs each
        galaxy by its probability of lying within the limits.
    rows_before_mass_cut : ndarray of shape (m,) or None
        The rows that pass the other cuts, if a cut on mass has dropped some.
    """

    catalog: Catalog
    rows: np.ndarray
    table: pd.DataFrame
    notes: tuple[Note, ...]
    mass_range: ValueRange = UNBOUNDED_RANGE
    mass_limits: ValueRange | None = None
    rows_before_mass_cut: np.ndarray | None = None

    @property
    def y(self) -> pd.Series:
        """The outcome (n,), NaN where it is missing."""
        return self.table[self.catalog.schema.outcome.name]

    @property
    def has_mass_range(self) -> bool:
        return self.mass_range != UNBOUNDED_RANGE

    def require_masses(self) -> None:
        """Raise `InputError` if there are too few masses to fit."""
        self.catalog.require_mass()
        if (mass_count := self.y.count()) < MIN_OUTCOMES:
            raise InputError(
                f"Too few galaxies have a measured mass: {mass_count} of the sample's "
                f"{len(self.rows):,}, and at least {MIN_OUTCOMES} are needed."
            )

    def get_sample_indices(self, catalog_rows: np.ndarray) -> np.ndarray:
        """Return the sample's row for each row of the catalogue, or -1 where it was cut."""
        return pd.Index(self.rows).get_indexer(catalog_rows)


def open_sample(settings: Settings) -> Sample:
    """Apply the redshift range, the cuts and the lasso.

    Parameters
    ----------
    settings : Settings

    Returns
    -------
    Sample
    """
    return run_sample_stage(run_source_stage(settings), settings).value


def run_sample_stage(source: StageResult[Catalog], settings: Settings) -> StageResult[Sample]:
    web = run_web_stage(source, settings)
    expressions = [*(name for name, *_ in settings.cuts), *(settings.covariates or ())]
    catalog = add_environment_columns(source, original := web.value, settings, expressions)
    key = [web.key, catalog is original]
    for text in settings.covariates or ():
        if is_expression(catalog, text):
            catalog, key = add_expression_column(catalog, text), [*key, (text,)]
    web = StageResult(build_cache_key(key), catalog)
    cut = _apply_cuts(web, settings.only("sample"), get_sample_z_range(settings))
    rows, table, notes, mass_fields = cut.value
    table = catalog.table if table is None else table
    # The mock was never read from a file.
    reading_notes = [] if catalog.truth else [build_reading_note(catalog)]
    all_notes = (*reading_notes, *catalog.notes, *notes)
    return StageResult(cut.key, Sample(catalog, rows, table, all_notes, *mass_fields))


@stage
def _apply_cuts(
    catalog: Catalog, settings: Settings, z_range: tuple[float, float] | None
) -> tuple[np.ndarray, pd.DataFrame | None, list[Note], tuple]:
    """Return the kept rows, their table (None if all), notes, and `Sample`'s mass fields."""
    keep, notes = np.ones(len(catalog.table), dtype=bool), []
    mass_cuts, cuts = [], [*([("redshift", *z_range)] if z_range else []), *settings.cuts]
    for column, low, high in cuts:
        variable = read_cut_variable(catalog, name := resolve_cut_column(catalog, column))
        if any(map(catalog.tells_mass, variable.sources)):
            mass_cuts.append((name, low, high))
            continue
        values = variable.values.to_numpy()
        if missing_count := int((keep & np.isnan(values)).sum()):
            text = f"The cut on {column} leaves out {missing_count:,} galaxies with no value."
            notes.append(Note(text, "cut-on-gaps"))
        keep &= (values >= low) & (values <= high)
    if settings.lasso:
        ra, dec = (read_cut_variable(catalog, name).values.to_numpy() for name in ("ra", "dec"))
        keep &= is_inside_polygon(ra, dec, np.array(settings.lasso))
    mass_range, mass = _intersect_mass_cuts(catalog, mass_cuts), catalog.schema.outcome.name
    is_pending = bool(mass_cuts and catalog.table[mass][keep].hasnans)
    uncut_rows = np.flatnonzero(keep) if mass_cuts and not is_pending else None
    for name, low, high in mass_cuts:
        if not is_pending:
            keep &= read_cut_variable(catalog, name).values.between(low, high).to_numpy()
        elif name != mass:
            raise InputError(
                f"{name} is {catalog.left_out.get(name, REASON_MASS_DERIVED)}. A cut on it would "
                "drop every galaxy without a mass and bias the answers. Cut on the mass itself, "
                "brightness or colour instead."
            )
    if is_pending:
        text = (
            "Masses are missing, so the cut on mass drops no galaxy here. It applies to the "
            "filament test and its kin, which weigh each galaxy by its chance of passing."
        )
        notes.append(Note(text, MASS_LIMIT_PENDING_CODE, "warning"))
    if not keep.any():
        raise InputError(f"None of the catalogue's {len(keep):,} galaxies passes the cuts.")
    if z_range and not settings.z_range:
        text = "The sample is the paper's: redshifts from {} to {}.".format(*z_range)
        notes.append(Note(text, "paper-sample"))
    table = None if keep.all() else catalog.table[keep]
    return (
        np.flatnonzero(keep),
        table,
        notes,
        (mass_range, mass_range if is_pending else None, uncut_rows),
    )


def resolve_cut_column(catalog: Catalog, name: str) -> str:
    """Return a column's name in `table`, or an expression as it is. "mass" may have any case."""
    if name.lower() == "mass" and name not in catalog.table:
        return catalog.schema.outcome.name
    return name if is_expression(catalog, name) else catalog.column(name)


def read_cut_variable(catalog: Catalog, name: str) -> Variable:
    """Return the numbers of a column or an expression, for the whole catalogue."""
    if (name := resolve_cut_column(catalog, name)) == "id":
        raise InputError("Ids are text, so they cannot be cut on.")
    return read_variable(catalog, catalog.table, name)


def _intersect_mass_cuts(catalog: Catalog, cuts: list[tuple[str, float, float]]) -> ValueRange:
    ranges = [UNBOUNDED_RANGE, *(cut[1:] for cut in cuts if cut[0] == catalog.schema.outcome.name)]
    for bound in (bound for pair in ranges for bound in pair if MAX_LOG_MASS < bound < np.inf):
        raise InputError(
            f"A cut on mass is in log10 M☉: write {np.log10(bound):.3g} for {bound:g} M☉."
        )
    return max(low for low, _ in ranges), min(high for _, high in ranges)


def require_column(sample: Sample, column: str = FILAMENT_COLUMN) -> None:
    """Raise `InputError` if `column` is absent or constant, or is a distance with no redshift."""
    if column in DISTANCE_COLUMNS and (column in sample.table or has_positions(sample.table)):
        require_redshift(sample.catalog)
    if column not in sample.table:
        if column in DISTANCE_COLUMNS and sample.catalog.web_question:
            raise copy(sample.catalog.web_question)
        causes = (note for note in sample.notes if note.code == "no-distances")
        raise InputError(next(causes, f"The catalogue has no column {column}."))
    if not sample.table[column].min() < sample.table[column].max():
        raise InputError(f"{column} has no slope: it is empty or constant in this sample.")


def get_sample_z_range(settings: Settings) -> tuple[float, float] | None:
    """Return the redshift range in force: the user's, or the paper's for `paper`."""
    published = PUBLISHED_CATALOGS.get(settings.catalog)
    return settings.z_range or (published.z_range if published else None)


def is_inside_polygon(ra: np.ndarray, dec: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Test positions against a polygon drawn on the map, whose RA may run past 0 or 360."""
    start = corners[:, 0].min()
    ra = start + (ra - start) % 360
    order = np.argsort(dec)  # so that each edge touches only the rows in its Dec range
    ra, dec = ra[order], dec[order]
    crossed = np.zeros(len(ra), dtype=bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if y0 != y1:
            band = slice(*np.searchsorted(dec, sorted((y0, y1))))
            crossed[band] ^= ra[band] < x0 + (dec[band] - y0) * (x1 - x0) / (y1 - y0)
    inside = np.empty_like(crossed)
    inside[order] = crossed
    return inside
