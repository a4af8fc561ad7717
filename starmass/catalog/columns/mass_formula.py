"""Finding columns that give the mass exactly when taken together, as M_HI and a gas fraction do."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

SAMPLE_ROWS = 600
MIN_ROWS = 30
MAX_TERMS = 5
MAX_RELATIVE_SCATTER = 0.02  # residual scatter of an exact formula, over the scatter in mass


def find_formula_columns(columns: Mapping[str, np.ndarray], log_mass: np.ndarray) -> list[str]:
    """Return the columns to exclude so that no short formula in the others gives the mass.

    A formula is a weighted sum of columns and their logarithms, built up term by term. The column
    that completes it is excluded.
    """
    rows = np.flatnonzero(~np.isnan(log_mass))
    rows = rows[np.argsort(log_mass[rows], kind="stable")][:: 1 + len(rows) // SAMPLE_ROWS]
    if len(rows) < MIN_ROWS or not columns or np.ptp(log_mass[rows]) == 0:
        return []
    values = np.array([column[rows] for column in columns.values()])
    terms = np.vstack([log_mass[rows], values, np.log(np.where(values > 0, values, np.nan))])
    outcome, *scaled_terms = (
        pd.DataFrame(terms.T).pipe(lambda t: (t - t.mean()) / t.std(ddof=0)).T.to_numpy()
    )
    term_columns, terms = np.tile(list(columns), 2), np.array(scaled_terms)
    excluded = []
    while (index := _find_completing_term(terms, outcome)) is not None:
        excluded.append(str(term_columns[index]))
        terms[term_columns == term_columns[index]] = np.nan
    return excluded


def _find_completing_term(terms: np.ndarray, outcome: np.ndarray) -> int | None:
    selected = np.array([outcome, np.ones_like(outcome)])
    for _ in range(MAX_TERMS):
        # One regression for each candidate, on the rows where all its terms are present.
        stacks = np.concatenate([np.tile(selected, (len(terms), 1, 1)), terms[:, None]], axis=1)
        is_present = ~np.isnan(terms + selected.sum(axis=0))
        stacks = np.where(is_present[:, None], stacks, 0)
        grams = stacks @ stacks.transpose(0, 2, 1) + 1e-6 * np.eye(len(selected) + 1)
        counts = is_present.sum(axis=1)
        variance = 1 / np.linalg.inv(grams)[:, 0, 0] / np.maximum(counts, 1)
        variance[counts < max(MIN_ROWS, len(outcome) / 2)] = np.inf
        best = int(variance.argmin())
        if variance[best] < MAX_RELATIVE_SCATTER**2:
            return best
        selected = np.vstack([selected, terms[best]])
    return None
