"""Intervals for every galaxy of a catalogue, or of another file."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from debias import DebiasedRegression, Distribution, InferenceError, Note
from starmass.analysis import analysis
from starmass.catalog import Catalog, load_matching_catalog
from starmass.catalog.columns.variables import is_expression
from starmass.catalog.sources.definitions import add_expression_column
from starmass.errors import InputError
from starmass.estimation.mass_model import REASON_MESSAGES, MassModel, get_mass_model
from starmass.estimation.methods import list_methods
from starmass.jobs import run_tasks
from starmass.pipeline.fit import Study
from starmass.result import Result
from starmass.runtime import progress
from starmass.settings.options import SCHEDULER_OPTION, Option

BATCH_SIZE, TALL_BATCH_SIZE = 96, 8192  # galaxies per task: by balancing, and by least squares
MEAN_COLUMNS = ["log_mass", "lower", "upper"]
PREDICTION_COLUMNS = ["prediction_lower", "prediction_upper", "median", "p16", "p84"]
MAX_COMPLETED, MAX_DRAWS = 100, 100_000_000
FILE_OPTION = Option("Estimate these galaxies, not the catalogue's.", "FILE", "--for", keywords=())
COMPLETED_OPTION = Option(
    "Add N completed catalogues: the measured mass, or else a random draw.", "N"
)


class _PredictionJob(NamedTuple):
    model: MassModel
    fit: DebiasedRegression
    galaxies: pd.DataFrame
    sample_indices: np.ndarray
    level: float


@analysis("predict", printed_columns=(), unit_columns=False)
def predict_masses(
    study: Study,
    file: Annotated[str | None, FILE_OPTION] = None,
    with_columns: Annotated[bool, Option("Add the catalogue's own numeric columns.")] = False,
    scheduler: Annotated[str | None, SCHEDULER_OPTION] = None,
    completed: Annotated[int, COMPLETED_OPTION] = 0,
) -> Result:
    """Write a mass and its intervals for every galaxy of the catalogue, or of a file.

    Each galaxy is estimated without the use of its own mass.

    Parameters
    ----------
    study : Study
        With one learner and one rule.
    file : str, optional
        Other galaxies. If they lack some proposed covariates, the fit uses those that both have.
    with_columns : bool
        Make `with_columns` the main table.
    scheduler : str, optional
        The address of a Dask cluster.
    completed : int
        Up to 100 columns `log_mass_1`, `log_mass_2`, … for multiple imputation.

    Returns
    -------
    Result
        A row for each galaxy, in log10 M☉: `log_mass`, `lower` and `upper` for the mean of galaxies
        like it; `prediction_lower`, `prediction_upper`, `median`, `p16` and `p84` for its own mass;
        and the `reason` why any of these is blank or widened. The table `with_columns` adds the
        galaxies' own columns, with their mass as `catalog_log_mass`, and `out_of_range`.
    """
    if len(list_methods(study.settings)) > 1:
        raise InputError("A catalogue of intervals takes one learner and one rule.")
    galaxies, notes = study.catalog.table, list[Note]()
    sample_indices = study.sample.get_sample_indices(np.arange(len(galaxies)))
    simulated = study.catalog.simulated
    if file is not None:
        other = load_matching_catalog(file, study.catalog)
        study, galaxies, notes = _match_covariates(study, other)
        sample_indices = _find_sample_indices(study, other, galaxies)
        simulated = simulated or other.simulated
    max_completed = min(MAX_COMPLETED, MAX_DRAWS // len(galaxies))
    if not 0 <= completed <= max_completed:
        raise InputError(
            f"The completed catalogues must number from 0 to {max_completed}, not {completed}."
        )
    model, schema = get_mass_model(study), study.catalog.schema
    columns = dict.fromkeys([*study.features.sources, *model.predictors.sources, "redshift"])
    job = _PredictionJob(
        model, study.fit, galaxies.reindex(columns=[*columns]), sample_indices, study.settings.level
    )
    table, estimate_notes = _estimate_galaxies(job, scheduler)
    table.insert(0, "id", galaxies["id"].array)
    if completed:
        catalog_masses = galaxies.reindex(columns=[schema.outcome.name]).to_numpy(dtype=float)
        is_estimated = table["median"].notna().to_numpy()
        table = table.join(_impute_masses(job, catalog_masses, is_estimated, completed))

    for reason, count in table["reason"].value_counts().drop("", errors="ignore").items():
        text = f'The reason is "{reason}" in {count:,} of {len(table):,} rows. Such a galaxy'
        notes.append(Note(f"{text} {REASON_MESSAGES[reason]}.", reason, "warning"))
    flags = study.features.out_of_range(galaxies)
    if (is_outside := flags.any(axis=1).to_numpy()).any():
        text = (
            f"{is_outside.sum():,} of the {len(galaxies):,} galaxies lie outside the "
            f"sample's range in some column, most often in {flags.sum().idxmax()}, and there count "
            "as lying at its edge. With their own columns (--with-columns), the table marks them."
        )
        notes.append(Note(text, "out-of-range", "warning"))
    catalog_columns = galaxies.drop(columns="id").reset_index(drop=True)
    catalog_columns = catalog_columns.rename(columns={name: f"catalog_{name}" for name in table})
    out_of_range = pd.Series(is_outside, name="out_of_range")
    full_table = pd.concat([table, catalog_columns, out_of_range], axis=1)
    mass_columns = [*table.columns.drop(["id", "reason"]), "catalog_log_mass"]
    units = schema.get_units(galaxies) | dict.fromkeys(mass_columns, schema.outcome.unit)
    n_estimated = table["median"].fillna(table["log_mass"]).count()
    sentence = f"{n_estimated:,} galaxies are estimated, in log10 M☉."
    main_table, notes = full_table if with_columns else table, notes + estimate_notes
    result = study.build_result(main_table, sentence, units, notes, with_columns=full_table)
    return replace(result, simulated=simulated)


def _estimate_galaxies(
    job: _PredictionJob, scheduler: str | None
) -> tuple[pd.DataFrame, list[Note]]:
    """Return the numbers and the reason of each galaxy, and the notes on them."""
    count, notes = len(job.galaxies), set[Note]()
    columns = MEAN_COLUMNS + PREDICTION_COLUMNS
    numbers, reasons = np.full((count, len(columns)), np.nan), np.empty(count, object)
    size = TALL_BATCH_SIZE if job.fit.is_tall_ else BATCH_SIZE
    tasks: list[tuple] = [
        (function, start, start + step)
        for function, step in ((_predict_batch, TALL_BATCH_SIZE), (_estimate_batch_means, size))
        for start in range(0, count, step)
    ]
    outputs = run_tasks(
        _run_task, job, tasks, threads=True, scheduler=scheduler, progress=progress.report_progress
    )
    for (function, start, stop), (block, messages) in outputs:
        if function is _predict_batch:
            numbers[start:stop, len(MEAN_COLUMNS) :], reasons[start:stop] = block, messages
        else:
            numbers[start:stop, : len(MEAN_COLUMNS)] = block
            notes.update(messages)
    try:
        Distribution.unknown(1, len(job.model.rows)).interval(job.level)
    except InferenceError as error:
        notes.add(Note(f"There are no prediction intervals. {error}", "refused", "warning"))
    table = pd.DataFrame(numbers, columns=columns).assign(reason=pd.array(reasons, "str"))
    return table, sorted(notes)


def _run_task(job: _PredictionJob, task: tuple) -> tuple:
    function, rows = task[0], slice(*task[1:])
    return function(job, job.galaxies.iloc[rows], job.sample_indices[rows])


def _estimate_batch_means(
    job: _PredictionJob, galaxies: pd.DataFrame, sample_indices: np.ndarray
) -> tuple[np.ndarray, tuple]:
    mean = job.model.estimate_means(job.fit, galaxies, sample_indices, job.level)
    return np.column_stack([mean.estimate, mean.lower, mean.upper]), mean.notes


def _predict_batch(
    job: _PredictionJob, galaxies: pd.DataFrame, sample_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    distribution = job.model.predict_distribution(galaxies, sample_indices)
    block = np.full((len(galaxies), 5), np.nan)
    block[:, 2:] = distribution.quantile([0.5, 0.16, 0.84])
    with suppress(InferenceError):  # too few masses for this level; the caller adds a note
        interval = distribution.interval(job.level)
        block[:, 0], block[:, 1] = interval.lower, interval.upper
    return block, job.model.compute_reason_codes(galaxies)


def _impute_masses(
    job: _PredictionJob, catalog_masses: np.ndarray, is_estimated: np.ndarray, count: int
) -> pd.DataFrame:
    """Return `count` copies of the masses (k, 1), with draws for those that can be estimated."""
    masses = catalog_masses.repeat(count, axis=1)
    is_imputed = np.isnan(catalog_masses[:, 0]) & is_estimated
    if job.model.model and is_imputed.any():
        predictors = job.model.predictors.transform(job.galaxies)[is_imputed]
        masses[is_imputed] = job.model.model.impute(predictors, count)
    return pd.DataFrame(masses, columns=[f"log_mass_{k + 1}" for k in range(count)])


def _match_covariates(study: Study, other: Catalog) -> tuple[Study, pd.DataFrame, list[Note]]:
    """Narrow the study to the covariates that the new galaxies have."""
    settings, spec = study.settings, study.features.spec
    for text in (name for name in spec.covariates if is_expression(other, name)):
        other = add_expression_column(other, text)
    galaxies, file = other.table, other.name
    present = {name for name in galaxies if galaxies[name].notna().any()}
    notes = [Note(f"{file}: {note}", note.code, note.severity) for note in other.notes]
    if absent := [name for name in spec.covariates if name not in present]:
        shared = tuple(name for name in spec.covariates if name in present)
        if settings.covariates is not None or not set(shared) - {"redshift"}:
            raise InputError(f"{file} lacks the covariates {', '.join(absent)}.")
        study = study.replace_settings(covariates=shared)
        text = f"The fit uses only the covariates that {file} has too: {', '.join(shared)}."
        notes.append(Note(text, "fewer-covariates"))
    if absent := [name for name in study.features.sources if name not in present]:
        galaxies = galaxies.assign(**dict.fromkeys(absent, np.nan))
        text = f"{file} has no {', '.join(absent)}: the sample's median stands in."
        notes.append(Note(text, "imputed", "warning"))
    return study, galaxies, notes


def _find_sample_indices(study: Study, other: Catalog, galaxies: pd.DataFrame) -> np.ndarray:
    """Find each galaxy in the sample by its values, or else by its id; -1 if it is not there."""
    sample_hashes, galaxy_hashes = (
        pd.util.hash_pandas_object(table[list(study.features.sources)], index=False).to_numpy()
        for table in (study.table, galaxies)
    )
    distinct = np.flatnonzero(~pd.Index(sample_hashes).duplicated(keep=False))
    rows = np.append(distinct, -1)[pd.Index(sample_hashes[distinct]).get_indexer(galaxy_hashes)]
    if all("id" in dict(catalog.roles) for catalog in (study.catalog, other)):  # not row numbers
        rows = np.where(rows < 0, pd.Index(study.table["id"]).get_indexer(galaxies["id"]), rows)
    return rows
