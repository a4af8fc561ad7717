"""Summarise the estimates of many runs as bias, coverage and length."""

from collections.abc import Sequence

import pandas as pd

from debias.notes import Note

CELL_COLUMNS = ("beta", "noise", "query", "method")
MEASURES = ("abs_bias", "coverage", "length", "propensity_error")


def summarize(rows: pd.DataFrame, by: Sequence[str] = CELL_COLUMNS) -> pd.DataFrame:
    """Summarise a simulation.

    Parameters
    ----------
    rows : DataFrame
        What `simulate` returned.
    by : sequence of str
        The columns to group by.

    Returns
    -------
    DataFrame
        One line a group. `abs_bias`, `coverage`, `length` and `propensity_error` are means over
        the estimates, and `refused` is the fraction of refusals. ``<measure>_mc`` is a Monte Carlo
        error, from the spread between runs, since the estimates of one run share their data.
    """
    has_estimate = rows.refusal == ""
    measured = rows.assign(
        abs_bias=(rows.estimate - rows.truth).abs(),
        coverage=is_covered(rows).astype(float).where(has_estimate),
        length=rows.upper - rows.lower,
        refused=~has_estimate,
    )
    keys, names = list(by), list(MEASURES)
    groups = measured.groupby(keys, sort=False)
    table = groups.agg(runs=("run", "nunique"), refused=("refused", "mean"))
    run_means = measured.groupby([*keys, "run"], sort=False)[names].mean().groupby(keys, sort=False)
    means, errors = groups[names].mean(), run_means.sem()
    for name in names:
        table[name], table[f"{name}_mc"] = means[name], errors[name]
    return table.reset_index()


def format_summary(summary: pd.DataFrame) -> pd.DataFrame:
    """Return a summary as text: each measure ± its error, and any published value in brackets."""
    table = summary[[name for name in (*CELL_COLUMNS, "runs") if name in summary]].copy()
    if summary.refused.any():
        table["refused"] = summary.refused.map("{:.1%}".format)
    for name in MEASURES:
        if summary[name].notna().any():
            table[name] = (
                _format_values(summary[name], "{:.3f}")
                + _format_values(summary[f"{name}_mc"], " ± {:.3f}")
                + _format_values(summary.get(f"published_{name}"), " [{:.3f}]")
            )
    return table


def _format_values(values: pd.Series | None, template: str) -> pd.Series | str:
    return "" if values is None else values.map(lambda v: "" if pd.isna(v) else template.format(v))


def is_covered(rows: pd.DataFrame) -> pd.Series:
    """Return whether each interval contains the truth."""
    return (rows.lower <= rows.truth) & (rows.truth <= rows.upper)


def build_refusal_notes(rows: pd.DataFrame) -> list[Note]:
    """Return a note for each method that refused, with the count and the first reason."""
    return [
        Note(f"{method} refused {len(reasons)} times, first because: {reasons.iloc[0]}", "refused")
        for method, reasons in rows[rows.refusal != ""].groupby("method").refusal
    ]
