"""The filament test in each slice of redshift, pooled."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import LEARNERS, RULES, Interval, Note
from debias.inference.excess import split_excess
from debias.inference.pooling import Heterogeneity, pool_estimates
from features import FeatureSpec
from features.controls.matrix import DISTANCE_COLUMNS, FILAMENT_COLUMN, INSTRUMENT_COLUMN
from starmass.analysis import analysis
from starmass.catalog import Catalog
from starmass.catalog.columns.variables import read_variable
from starmass.catalog.schema import ENVIRONMENT_LABELS
from starmass.catalog.sources.build import hash_table
from starmass.errors import InputError, get_user_message
from starmass.estimation.controls import HOLD_KEYWORDS
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.nuisance import compute_complete_case_errors
from starmass.estimation.null_distribution import select_shuffled_cuts
from starmass.estimation.outcome import TrendOutcome, read_outcome
from starmass.estimation.queries import estimate_slope_by_kind
from starmass.estimation.trend import Trend
from starmass.figures import theme
from starmass.formatting import describe_slope, format_p_value, get_significant_sign
from starmass.jobs import run_tasks
from starmass.pipeline.environment import add_environment_columns, expand_environment_keyword
from starmass.pipeline.fit import assign_patches, build_study
from starmass.pipeline.sample import MASS_LIMIT_PENDING_CODE, Sample, open_sample, require_column
from starmass.pipeline.source import run_source_stage
from starmass.result import INTERVAL_FIELDS, NULL_FIELDS, Result, get_interval_fields
from starmass.runtime import progress
from starmass.runtime.checkpoint import Checkpoint, delete_checkpoint, get_checkpoint_path
from starmass.settings.model import Settings, check_choices
from starmass.settings.options import CHECKPOINT_OPTION, SCHEDULER_OPTION, WORKERS_OPTION, Option

DEFAULT_SLICE_SIZE, MIN_SLICE_SIZE = 300, 50  # galaxies
MAX_SLICES = 2000
MIN_GALAXIES_FOR_PROCESSES = 500_000  # with fewer, starting processes costs more than it saves
SLICE_COLUMNS = ["z_low", "z_high", "redshift", "n", "n_missing", "d"]
COLUMNS = [*SLICE_COLUMNS, *INTERVAL_FIELDS, "p_value", "df", "estimator", "error"]
# A slice's error in each patch of sky and its slope on each shuffled sky. Slices share groups and
# filaments, and these give their correlation.
REPLICATE_FIELDS = ["patch_errors", "null_slopes"]


class _ScanJob(NamedTuple):
    """All that a worker needs. It reads no file."""

    catalog: Catalog
    settings: Settings
    slices: list[tuple[float, float, np.ndarray]]  # z_low, z_high and the rows of each
    patches: pd.Series | None  # of the whole sample, so that the slices share them


def plot_scan(result: Result) -> Figure:
    """Draw the slices so far, any that failed, and the pooled slope once there is one."""
    table, add_line = result.table, partial(theme.add_line, mode="lines")
    figure = theme.create_figure("Redshift", theme.escape_plotly_text(result.axis), 440)
    z_range = [table["z_low"].min(), table["z_high"].max()]
    for row in table[table["part"] == "pooled"].itertuples():
        theme.add_band(figure, z_range, [row.lower] * 2, [row.upper] * 2, color=theme.ORANGE)
        add_line(figure, z_range, [row.estimate] * 2, "Pooled", theme.ORANGE)
    add_line(figure, z_range, [0, 0], "Zero slope", theme.GREY, line_dash="dash")
    if (planted := result.numbers.get("planted")) is not None:
        label = "Planted slope (simulated)"
        add_line(figure, z_range, [planted] * 2, label, theme.GREEN, line_dash="dot")
    slices = table[table["part"] == "slice"]
    valid, failed = slices[slices["error"].isna()], slices[slices["error"].notna()]
    if result.shuffles:
        edges = valid[["z_low", "z_high"]].to_numpy().ravel()
        half_width = np.repeat(theme.NULL_BAND_Z_SCORE * valid["null_scatter"].to_numpy(float), 2)
        theme.add_band(figure, edges, -half_width, half_width, theme.NULL_BAND_NAME, theme.GREY)
    is_crowded = len(slices) > 60
    bars = theme.build_error_bars(valid["estimate"], valid["lower"], valid["upper"], theme.BLUE)
    theme.add_line(
        *(figure, valid["redshift"], valid["estimate"], "Slices", theme.BLUE),
        error_y=bars | ({"width": 0, "thickness": 1} if is_crowded else {}),
        customdata=valid[["z_low", "z_high", "n"]],
        hovertemplate="%{y:.3g}<br>z from %{customdata[0]} to %{customdata[1]}, "
        "%{customdata[2]:,} galaxies<extra></extra>",
        mode="markers",
        marker_size=4 if is_crowded else 10,
    )
    if len(failed):
        marks = failed["redshift"], [0] * len(failed), "No answer", theme.VERMILION
        theme.add_line(figure, *marks, mode="markers", marker_symbol="x", hoverinfo="x")
    return figure


def _select_printed_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the empty columns, `n_missing` with no mass, and `estimator` if it is constant."""
    if table["n_missing"].equals(table["n"]):
        table = table.drop(columns="n_missing")
    if table["estimator"].nunique() < 2:
        table = table.drop(columns="estimator")
    return table.dropna(axis=1, how="all")


@analysis("scan", "trend", "kind", figure=plot_scan, printed_columns=_select_printed_columns)
def scan_redshifts(
    settings: Settings,
    width: Annotated[float | None, Option("Of the slices; to suit the sample.", "DZ")] = None,
    checkpoint: Annotated[Path | None, CHECKPOINT_OPTION] = None,
    workers: Annotated[int | None, WORKERS_OPTION] = None,
    scheduler: Annotated[str | None, SCHEDULER_OPTION] = None,
) -> Result:
    """Test each slice of redshift, and pool them.

    Each slice has its own features and fit, and needs 50 galaxies with a distance. One that fails
    has its reason under `error`, and the others continue. The same call resumes a stopped scan.

    Parameters
    ----------
    settings : Settings
    width : float, optional
        By default the least multiple of `slice_width` that puts about 10√n of the n galaxies, and
        300 at least, in a slice. There may be 2,000 slices.
    checkpoint, workers, scheduler
        Where finished slices are kept, and where the work is done.

    Returns
    -------
    Result
        A row for each slice, and a last one for the pooled slope. The numbers are `kind`, `width`,
        `shuffles`, `n_failed`, `heterogeneity` and `estimator`, the commonest in the slices' column
        of that name.
    """
    check_choices("learner", settings.learners, LEARNERS)
    check_choices("rule", settings.rules, RULES)
    FeatureSpec((), degree=settings.degree, knots=settings.knots, prune=settings.prune)
    sample = open_sample(settings)
    catalog = _build_worker_catalog(sample, settings)
    table, local_settings = catalog.table, settings.only("design", "trend", "fit", "method", "kind")
    mass_cuts = ((sample.y.name, *sample.mass_range),) * sample.has_mass_range
    local_settings = replace(
        local_settings, cuts=(*mass_cuts, *select_shuffled_cuts(sample.catalog, settings))
    )
    outcome = read_outcome(catalog, table, settings.outcome)
    default_width = compute_default_width(table["redshift"], settings.slice_width)
    width = default_width if width is None else width
    patches = (
        None if (codes := assign_patches(sample)) is None else pd.Series(codes, sample.table.index)
    )
    slices = _split_slices(table["redshift"].to_numpy(), width)
    job = _ScanJob(catalog, local_settings, slices, patches)

    description = [
        "scan",
        REPLICATE_FIELDS,
        hash_table(table.join(catalog.raw), catalog.covariates),
        width,
        local_settings.changes(),
        settings.only("tracers", "shuffles").changes(),
    ]
    store = Checkpoint(checkpoint or get_checkpoint_path(description), description)
    options: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "checkpoint": store}
    finished: dict[int, dict[str, Any]] = {}
    numbers: dict[str, Any] = {"kind": settings.kind, "width": width, "outcome": outcome.name}
    is_default = not local_settings.cuts and local_settings.only("trend") == local_settings.only()
    if (truth := sample.catalog.truth) and is_default:
        slopes = truth.slopes if settings.kind == "total" else truth.direct_slopes
        numbers["planted"] = slopes[settings.scale]
    numbers["shuffles"] = len(catalog.shuffles.load(False)) if catalog.shuffles else 0
    null_fields = NULL_FIELDS if catalog.shuffles else ()

    unit = outcome.format_slope_unit(settings.scale)

    def get_conditions() -> str:
        return max((row.get("conditions", "") for row in finished.values()), key=len, default="")

    def build_partial_result() -> Result:
        rows = pd.DataFrame(
            [finished[task] for task in sorted(finished)], columns=["part", *COLUMNS, *null_fields]
        )
        rows = rows.assign(part="slice").astype({"d": "Int64", "estimator": "str", "error": "str"})
        units = dict.fromkeys([*INTERVAL_FIELDS, *null_fields], unit)
        name = "Excess slope" if catalog.shuffles else "Slope"
        axis = {"axis": f"{name} of {outcome.name}{get_conditions()} ({unit})"}
        return Result(rows, "", units, numbers=numbers | axis, simulated=catalog.simulated)

    tasks = range(len(job.slices))
    for task, row in run_tasks(
        _estimate_slice, job, tasks, threads=len(table) < MIN_GALAXIES_FOR_PROCESSES, **options
    ):
        finished[task] = row
        progress.report_progress(len(finished), len(tasks), build_partial_result)
    if not checkpoint:
        delete_checkpoint(store.path)

    notes = [note for note in sample.notes if note.code != MASS_LIMIT_PENDING_CODE]
    notes += build_first_method_notes(settings)
    if n_excluded := len(sample.rows) - len(table):
        text = f"{n_excluded:,} galaxies have no redshift above 0, and are in no slice."
        notes.append(Note(text, "no-redshift"))
    if width < default_width and len(tasks) > 1:
        text = (
            f"Slices thinner than {default_width:g} may share filaments, and each has a small "
            "bias that pooling keeps. Read the overall slope from the filament test, or at that "
            "width."
        )
        notes.append(Note(text, "thin-slices", "warning"))
    notes += [Note(*note) for task in tasks for note in finished[task].get("notes", ())]
    replicates = [
        np.transpose(columns)
        for name in REPLICATE_FIELDS
        if (columns := [finished[task][name] for task in tasks if name in finished[task]])
    ]
    result = build_partial_result().add_notes(notes)
    return _pool_slices(result, replicates, settings, outcome, get_conditions())


def compute_default_width(redshift: pd.Series, tracing_width: float) -> float:
    """Return as many whole tracing slices as hold 10√n of the n galaxies, and 300 at least.

    A slice's bias falls as one over its size and does not average out, whereas the pooled error
    falls as 1/√n. So slices must grow with √n for the bias to stay a small part of that error.
    """
    target_size = max(DEFAULT_SLICE_SIZE, 10 * math.sqrt(len(redshift)))
    low, high = redshift.quantile([0.25, 0.75])  # robust to outliers
    galaxies_per_width = len(redshift) / 2 * tracing_width / max(high - low, tracing_width / 2)
    return round(tracing_width * math.ceil(target_size / galaxies_per_width), 12)


def _build_worker_catalog(sample: Sample, settings: Settings) -> Catalog:
    """Return the sample as a catalogue, less what no slice needs."""
    from features.geometry.redshift import is_redshift

    controls = [expression for expression in settings.hold if expression not in HOLD_KEYWORDS]
    expressions = [*filter(None, [settings.outcome, settings.weights, *controls])]
    catalog = add_environment_columns(
        run_source_stage(settings), sample.catalog, settings, expressions
    )
    table = catalog.table.iloc[sample.rows]
    if "redshift" not in table or not is_redshift(table["redshift"].to_numpy()).any():
        raise InputError(f"A scan needs redshifts, and {catalog.name} has none.")
    require_column(sample)
    covariates = catalog.covariates if settings.covariates is None else settings.covariates
    names = {sample.y.name, "ra", "dec", "redshift", "plate", INSTRUMENT_COLUMN, *DISTANCE_COLUMNS}
    names |= {*map(catalog.column, covariates)}
    names |= {name for name, *_ in select_shuffled_cuts(catalog, settings)}
    for expression in expressions:
        for name in expand_environment_keyword(table, expression):
            names |= {*read_variable(catalog, table, name).sources}
    table = table.loc[is_redshift(table["redshift"].to_numpy()), [c for c in table if c in names]]
    raw = catalog.raw.loc[table.index, [c for c in catalog.raw if c in names and c not in table]]
    raw, shuffles = raw.astype("str").fillna(""), None
    if catalog.shuffles:
        skies = catalog.shuffles.load(bool(names & set(ENVIRONMENT_LABELS)))
        load = partial(_get_skies, [sky.loc[table.index] for sky in skies])
        shuffles = replace(catalog.shuffles, key=None, load=load)
    return replace(catalog, table=table, raw=raw, positions=None, truth=None, shuffles=shuffles)


def _get_skies(skies: list[pd.DataFrame], with_environment: bool) -> list[pd.DataFrame]:
    return skies


def _split_slices(redshift: np.ndarray, width: float) -> list[tuple[float, float, np.ndarray]]:
    from features.web.slices import iter_redshift_slices

    slices = list(iter_redshift_slices(redshift, width))
    if len(slices) > MAX_SLICES:
        raise InputError(
            f"A width of {width:g} makes {len(slices):,} slices, past the limit of {MAX_SLICES:,}."
        )
    return slices


def _estimate_slice(job: _ScanJob, task: int) -> dict[str, Any]:
    low, high, rows = job.slices[task]
    table, settings = job.catalog.table.iloc[rows], job.settings
    row: dict[str, Any] = {"z_low": low, "z_high": high}
    row["redshift"] = float(table["redshift"].mean())
    row |= {"n": len(table), "n_missing": int(table[job.catalog.schema.outcome.name].isna().sum())}
    try:
        if (count := table[FILAMENT_COLUMN].count()) < MIN_SLICE_SIZE:
            raise InputError(
                f"A slice needs {MIN_SLICE_SIZE} galaxies with a distance to a filament, and "
                f"this one has {count}."
            )
        study = build_study(replace(job.catalog, table=table), settings)
        slope = estimate_slope_by_kind(study, settings.kind)
        trend = Trend(study, kind=settings.kind)
        estimator, errors = trend.estimator, compute_complete_case_errors(trend)
    except Exception as error:  # one slice's failure must not abort the others
        return row | {"error": get_user_message(error) or f"It stopped on {error!r}."}
    notes = [(str(note), note.code, note.severity) for note in slope.notes]
    row |= {"conditions": trend.format_conditions(), "estimator": estimator.value, "notes": notes}
    if job.patches is not None:
        patches = job.patches.loc[study.table.index]
        row["patch_errors"] = np.bincount(patches, errors, job.patches.max() + 1).tolist()
    if (null := split_excess(slope)[1]) is not None:
        row["null_slopes"] = null.tolist()
    return row | get_interval_fields(slope) | {"d": study.X.shape[1], "df": float(slope.df)}


def _pool_slices(
    result: Result,
    replicates: list[np.ndarray],
    settings: Settings,
    outcome: TrendOutcome,
    conditions: str,
) -> Result:
    table, width = result.table, result.width
    valid, failed = table[table["error"].isna()], table[table["error"].notna()]
    if valid.empty:
        largest = failed.loc[failed["n"].idxmax()]
        raise InputError(
            f"No slice of width {width:g} gave an answer. In the largest, from redshift "
            f"{largest.z_low:g} to {largest.z_high:g}: {largest.error}"
        )
    reasons = [
        f"No answer from redshift {row.z_low:g} to {row.z_high:g}. {row.error}"
        for row in failed.head(5).itertuples()
    ]
    if len(failed) > 5:
        reasons.append(f"{len(failed) - 5:,} more slices gave no answer; the table says why.")
    slopes = Interval.from_error(valid["estimate"], valid["std_error"], settings.level, valid["df"])
    pooled, heterogeneity = pool_estimates(slopes, replicates)
    numbers: dict = {
        "n_failed": len(failed),
        "heterogeneity": heterogeneity._asdict() if heterogeneity else None,
    }
    numbers["estimator"] = next(iter(valid["estimator"].mode()), None)
    counts = (int(valid["n"].sum()), int(valid["n_missing"].sum()), int(valid["d"].max()))

    pooled_row = {"part": "pooled", "z_low": valid["z_low"].min(), "z_high": valid["z_high"].max()}
    pooled_row["redshift"] = np.average(valid["redshift"], weights=valid["n"])
    pooled_row["df"] = float(pooled.df)
    pooled_row |= dict(zip(("n", "n_missing", "d"), counts, strict=True)) | get_interval_fields(
        pooled
    )
    for name in valid.filter(NULL_FIELDS[:2]):
        pooled_row[name] = np.average(valid[name], weights=valid["std_error"] ** -2.0)
    sentence = _build_sentence(
        SimpleNamespace(**pooled_row), result, heterogeneity, settings, outcome, conditions
    )
    table = pd.DataFrame([*table.to_dict("records"), pooled_row]).astype(table.dtypes)
    table.insert(table.columns.get_loc("error"), "p_heterogeneity", np.nan)
    table.loc[len(table) - 1, "p_heterogeneity"] = (
        heterogeneity.p_value if heterogeneity else np.nan
    )
    result = result.add_notes(Note(text, "refused", "warning") for text in reasons)
    fields = (result.units, result.notes, {**result.numbers, **numbers})
    return Result(table, sentence, *fields, {}, *counts, result.simulated)


def _build_sentence(
    pooled: SimpleNamespace,
    slices: Result,
    heterogeneity: Heterogeneity | None,
    settings: Settings,
    outcome: TrendOutcome,
    conditions: str,
) -> str:
    n_succeeded, n_slices = slices.table["error"].isna().sum(), len(slices.table)
    level = settings.level
    count = f"{n_succeeded:,}" if n_succeeded == n_slices else f"{n_succeeded:,} of {n_slices:,}"
    suffix = " at fixed covariates" if settings.kind == "direct" else ""
    headline = "no slope is detected"
    if get_significant_sign(pooled) or not outcome.is_mass:
        headline = outcome.format_headline(pooled, bool(slices.shuffles))
    headline, suffix = headline[0].lower() + headline[1:], suffix + conditions
    slope = describe_slope(
        pooled, outcome.format_slope_unit_label(settings.scale), level, slices.shuffles, "pooled "
    )
    sentence = f"Over {count} slice{'s' * (n_slices > 1)}, {headline}{suffix}. {slope}"
    if heterogeneity is None:
        return f"{sentence} One slice cannot show whether the slope changes with redshift."
    test = f"{format_p_value(heterogeneity.p_value)}, I² = {heterogeneity.i_squared:.0%}"
    if heterogeneity.p_value < 1 - level:
        return f"{sentence} The slices disagree ({test}), so that is only their weighted mean."
    return f"{sentence} The slices are consistent with one slope ({test})."
