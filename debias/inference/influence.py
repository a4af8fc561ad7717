"""From each row's influence on an estimate to a sandwich variance and a t interval."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from debias.interval import Interval
from debias.notes import Note
from debias.weights.program import DebiasingProgram, Tuning

WIDENED_NOTE = Note(
    "An interval was widened: its query differs from every row with an outcome in a way whose "
    "effect is unknown.",
    "widened",
    "warning",
)


class Influence(NamedTuple):
    """An estimate and the sources of its error.

    Attributes
    ----------
    errors, variances : ndarray of shape (n,)
        Each row's term in the error, and the expectation of its square, up to a factor.
    null_variance, squared_bias : float
        Terms that belong to no row: for the part of the query that is not estimable, and for bias.
    """

    estimate: float
    errors: np.ndarray
    variances: np.ndarray
    null_variance: float
    squared_bias: float = 0.0

    def subtract(self, other: Influence) -> Influence:
        """The influence of a difference."""
        pairs: Any = zip(self, other, (-1, -1, 1, 1, 1), strict=True)  # the variances add
        return Influence(*(a + sign * b for a, b, sign in pairs))


class Estimand(ABC):
    """Queries x (k, d) in the design's units, and the map from dual solutions to intervals."""

    x: np.ndarray
    intercept_weight: float
    clusters: np.ndarray | None

    @abstractmethod
    def compute_weights(self, dual: np.ndarray) -> np.ndarray:
        """The weight (n,) of each outcome in the first query."""

    @abstractmethod
    def iter_influences(self, duals: np.ndarray) -> Iterator[Influence]:
        """Yield the influence of each query's estimate, from dual solutions (k, d)."""

    def compute_intervals(
        self, program: DebiasingProgram, duals: np.ndarray, level: float
    ) -> Interval:
        """Intervals from dual solutions (k, d)."""
        return compute_sandwich_interval(self.iter_influences(duals), self.clusters, level)

    def solve(self, program: DebiasingProgram, tuning: Tuning, level: float) -> Interval:
        """Solve the program for each query, and return the intervals."""
        return self.compute_intervals(
            program, program.solve_duals(self.x, self.intercept_weight, tuning), level
        )


def compute_effective_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size (Σw)² / Σw²."""
    return weights.sum() ** 2 / max(weights @ weights, np.finfo(float).tiny)


def compute_sandwich_interval(
    influences: Iterable[Influence],
    clusters: np.ndarray | None,
    level: float,
    max_df: int | None = None,
) -> Interval:
    """Intervals with Satterthwaite's degrees of freedom; rows of a cluster may share an error.

    With `max_df` the estimates are taken one at a time, and their covariance is not kept.
    """
    rows, error_terms, notes = [], [], set()
    for estimate, errors, variances, null_variance, squared_bias in influences:
        if clusters is not None:
            errors, variances = np.bincount(clusters, errors), np.bincount(clusters, variances)
        df = np.clip(compute_effective_size(variances), 1, max_df or len(errors) - 1)
        rows.append((estimate, errors @ errors + null_variance + squared_bias, df))
        error_terms += [] if max_df else [errors]
        notes |= {WIDENED_NOTE} if null_variance else set()
    estimates, variance, df = np.reshape(rows, (-1, 3)).T
    covariance = np.inner(error_terms, error_terms) if error_terms else None
    if covariance is not None:
        np.fill_diagonal(covariance, variance)
    return Interval.from_error(estimates, np.sqrt(variance), level, df, tuple(notes), covariance)
