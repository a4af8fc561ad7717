"""Run a simulation: each run draws its data from its own seed and fits every method."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from debias import DebiasedRegression, InferenceError
from starmass.errors import InputError
from starmass.jobs import run_tasks
from starmass.runtime.checkpoint import Checkpoint
from starmass.simulation.draws import DataGenerator, Replicate
from starmass.simulation.methods import FittedEstimator, Method

MAX_RUNS = 100_000


class Row(NamedTuple):
    """One method's estimate of one query in one run. A refusal has a message and no numbers."""

    run: int
    beta: str
    noise: str
    query: str
    method: str
    truth: float
    estimate: float = np.nan
    std_error: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    pilot: float = np.nan  # the Lasso's estimate, before debiasing
    propensity_error: float = np.nan  # mean absolute error over the rows
    refusal: str = ""


class SimulationPlan(NamedTuple):
    """The inputs shared by every run."""

    design: DataGenerator
    methods: Sequence[Method]
    seed: int
    level: float

    def describe(self) -> list[Any]:
        """Return the parameters that determine the results."""
        labels = [method.label for method in self.methods]
        return [self.design.describe(), labels, self.seed, self.level]


def simulate(
    design: DataGenerator,
    methods: Sequence[Method] = (Method(),),
    runs: int = 300,
    **options: Any,
) -> pd.DataFrame:
    """Run a Monte Carlo study.

    Parameters
    ----------
    design : Design or Planted
        How each run's data are drawn.
    methods : sequence of Method
        What to compare, as `methods_of` lists it.
    runs : int
        How many data sets to draw, up to 100,000.
    **options
        `seed`, `level`, a `checkpoint` file, and the options of `starmass.jobs.run_tasks`.

    Returns
    -------
    DataFrame
        One line for each run, β, noise, query and method, with the fields of `Row`.
    """
    return tabulate_runs(stream_runs(design, methods, runs, **options))


def stream_runs(
    design: DataGenerator,
    methods: Sequence[Method],
    runs: int,
    *,
    first: int = 0,
    seed: int = 0,
    level: float = 0.95,
    checkpoint: str | Path | None = None,
    **options: Any,
) -> Generator[list[Row]]:
    """Yield each run's rows as it finishes; `options` go to `starmass.jobs.run_tasks`.

    Runs before `first` are skipped. A checkpoint also serves a later call with more runs.
    """
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"The number of runs must be from 1 to {MAX_RUNS:,}, not {runs}.")
    if seed < 0 or not 0 < level < 1 or not methods:
        raise InputError("A simulation needs a method, a seed from 0 and a level between 0 and 1.")
    plan = SimulationPlan(design, methods, seed, level)
    store = Checkpoint(checkpoint, plan.describe()) if checkpoint else None
    results = run_tasks(run_once, plan, range(first, runs), checkpoint=store, **options)
    with closing(results):
        yield from ([Row(*row) for row in rows] for _, rows in results)


def tabulate_runs(runs: Iterable[list[Row]]) -> pd.DataFrame:
    """Return the rows of these runs, in the order of the runs."""
    table = pd.DataFrame([row for rows in runs for row in rows], columns=Row._fields)
    return table.sort_values("run", kind="stable", ignore_index=True)


def run_once(plan: SimulationPlan, run: int) -> list[Row]:
    """Draw one data set, and return a row for each outcome, method and query."""
    sample, outcomes = plan.design.draw(plan.seed, run)
    queries = np.array(list(sample.queries.values()))
    rows = []
    for beta, noise, y, truth in outcomes:
        shared: dict[object, FittedEstimator] = {}
        for method in plan.methods:
            fit = partial(method.fit, sample, y, shared)
            estimates = _estimate_queries(fit, sample, queries, plan.level)
            for name, true_value, fields in zip(
                sample.queries, truth.tolist(), estimates, strict=True
            ):
                rows.append(Row(run, beta, noise, name, method.label, true_value, **fields))
    return rows


def _estimate_queries(
    get_fit: Callable[[], FittedEstimator], sample: Replicate, queries: np.ndarray, level: float
) -> list[dict[str, Any]]:
    try:
        fit = get_fit()
        interval = (fit.mean_at if sample.intercept else fit.contrast)(queries, level=level)
    except InferenceError as error:
        if len(queries) == 1:
            return [{"refusal": str(error)}]
        return [_estimate_queries(get_fit, sample, query[None], level)[0] for query in queries]
    columns = {
        name: getattr(interval, name) for name in ("estimate", "std_error", "lower", "upper")
    }
    if isinstance(fit, DebiasedRegression):
        columns["pilot"] = fit.pilot_at(queries) if sample.intercept else queries @ fit.pilot_coef_
        if sample.propensity is not None:
            propensity_error = np.abs(fit.propensity_ - sample.propensity).mean()
            columns["propensity_error"] = np.full(len(queries), propensity_error)
    return [
        {name: float(column[k]) for name, column in columns.items()} for k in range(len(queries))
    ]
