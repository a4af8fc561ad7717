"""Monte Carlo studies: the coverage of each method's interval for a known truth."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from plotly.graph_objects import Figure

from debias import RECIPES, Note
from starmass.analysis import analysis
from starmass.errors import InputError
from starmass.figures.simulation import plot_run_intervals
from starmass.pipeline.fit import open_study
from starmass.result import Result
from starmass.runtime import progress
from starmass.runtime.checkpoint import delete_checkpoint, get_checkpoint_path
from starmass.settings.model import (
    BUILT_IN_CATALOGS,
    OPTIONS,
    STUDY_GROUPS,
    Settings,
    expand_field_groups,
)
from starmass.settings.options import CHECKPOINT_OPTION, SCHEDULER_OPTION, WORKERS_OPTION, Option
from starmass.simulation import Design, Planted, methods_of, stream_runs, summarize, tabulate_runs
from starmass.simulation.engine import Row, SimulationPlan
from starmass.simulation.published import add_published_columns
from starmass.simulation.summary import build_refusal_notes, format_summary

COMMON_SETTINGS = ("learners", "rules", "comparators", "level", "seed")
CATALOG_SETTINGS = [
    n for n in expand_field_groups(*STUDY_GROUPS) if n not in (*COMMON_SETTINGS, "catalog", "gamma")
]
SIMULATED_NOTE = Note("These results are of simulated data.", "simulated")
CATALOG_OPTION = Option(
    "Plant a truth in this catalogue's design.", "FILE|paper|demo", keywords=BUILT_IN_CATALOGS
)
Names = Sequence[str]


def _build_option(choices: str, flag: str | None = None) -> Option:
    return Option(choices, "NAME", flag)


def plot_simulation(result: Result) -> Figure:
    return plot_run_intervals(result.tables["rows"], result.runs, result.unit)


@analysis(
    "simulate",
    setting_names=[*COMMON_SETTINGS, *CATALOG_SETTINGS],
    figure=plot_simulation,
    printed_columns=format_summary,
    output_table="rows",
)
def run_simulation(
    settings: Settings,
    runs: Annotated[int, Option("How many data sets to draw.", "N")] = 100,
    n: Annotated[int, Option("Rows.", "N")] = 900,
    d: Annotated[int, Option("Columns.", "N")] = 1000,
    covariance: Annotated[
        str, _build_option("Or toeplitz, equicorrelated or factors.")
    ] = "circulant",
    columns: Annotated[str, _build_option("Or binary or skewed.")] = "gaussian",
    missingness: Annotated[str, _build_option("Or mcar or nonlinear.")] = "mar",
    betas: Annotated[Names, _build_option("Or dense or pseudo-dense; add -signed.", "--beta")] = (
        "sparse",
    ),
    noises: Annotated[Names, _build_option("Or laplace, t2, uniform, varying.", "--noise")] = (
        "gaussian",
    ),
    queries: Annotated[Names, _build_option("From x0 to x5.", "--query")] = ("x0",),
    recipes: Annotated[Names, _build_option("standard, paper or none.", "--recipe")] = RECIPES,
    data: Annotated[Names, _build_option("The comparators' rows; or ipw or oracle.")] = (
        "complete",
    ),
    catalog: Annotated[str | None, CATALOG_OPTION] = None,
    galaxies: Annotated[int, Option("With --catalog: how many means to ask for.", "N")] = 60,
    checkpoint: Annotated[Path | None, CHECKPOINT_OPTION] = None,
    workers: Annotated[int | None, WORKERS_OPTION] = None,
    scheduler: Annotated[str | None, SCHEDULER_OPTION] = None,
) -> Result:
    """Measure bias, coverage and length on simulated data.

    The same call resumes a stopped study.

    Parameters
    ----------
    settings : Settings
        The methods, level and seed. A learner may also be "true" or "constant".
    runs : int
    n, d, covariance, columns, missingness, betas, noises, queries
        The fields of `Design`.
    recipes, data : sequence of str
        As in `methods_of`.
    catalog : str, optional
        Plant a truth in this catalogue's design, in place of a simulated one.
    galaxies : int
        The number of its galaxies whose means are estimated.
    checkpoint, workers, scheduler
        Where finished runs are kept, and where the work is done.

    Returns
    -------
    Result
        The table of `summarize`, with any published values. The table `rows` has every run.
    """
    fields: dict[str, Any] = {"n": n, "d": d, "covariance": covariance, "columns": columns}
    fields |= {"missingness": missingness, "betas": betas, "noises": noises, "queries": queries}
    design = _select_design(settings, Design(**fields), catalog, galaxies)
    comparators = ("refit",) if settings.comparators is None else settings.comparators
    methods = methods_of([*recipes, *comparators], settings.learners, settings.rules, data)
    plan = SimulationPlan(design, methods, settings.seed, settings.level)
    path, finished = checkpoint or get_checkpoint_path(plan.describe()), []
    options: dict[str, Any] = {"checkpoint": path, "workers": workers, "scheduler": scheduler}
    for rows in stream_runs(design, methods, runs, seed=plan.seed, level=plan.level, **options):
        finished.append(rows)
        progress.report_progress(len(finished), runs, partial(_build_result, plan, finished, runs))
    if not checkpoint:
        delete_checkpoint(Path(path))
    return _build_result(plan, finished, runs)


def _select_design(
    settings: Settings, synthetic: Design, catalog: str | None, galaxies: int
) -> Any:
    if catalog is None:
        for name in settings.changes().keys() & CATALOG_SETTINGS:
            raise InputError(
                f"{OPTIONS[name].get_flag(name)} applies to a catalogue: add --catalog."
            )
        return synthetic
    for name, default in vars(Design()).items():
        if getattr(synthetic, name) != default:
            raise InputError(f"--catalog sets the whole design, so leave out the {name}.")
    return Planted.from_study(
        open_study(replace(settings, catalog=catalog, learners=("lr",))), galaxies
    )


def _build_result(plan: SimulationPlan, finished: list[list[Row]], runs: int) -> Result:
    design: Any = plan.design
    rows, description = tabulate_runs(finished), design.describe()
    table: pd.DataFrame = summarize(rows, ["method"])
    if is_synthetic := isinstance(design, Design):
        table = add_published_columns(summarize(rows), design, plan.level)
    sentence = "± is the Monte Carlo error, and a value in brackets is Zhang, Giessing & Chen's."
    numbers = {"n": description["n"], "d": description["d"], "design": description, "runs": runs}
    numbers |= {"level": plan.level, "unit": "units of Y" if is_synthetic else "dex"}
    notes = (SIMULATED_NOTE, *build_refusal_notes(rows))
    tables = {"rows": rows, "summary": table}
    return Result(table, sentence, design.units, notes, numbers, tables, simulated=True)
