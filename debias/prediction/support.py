"""The region of predictor space that rows with an outcome occupy, and the projection onto it."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, expit

from debias.weights.inverse import fit_monotone_fraction

MAX_RELATIVE_FRACTION = 0.07  # of rows with an outcome beyond a face, relative to that overall
MAX_CHANCE_PROBABILITY = 1e-6  # of so many consecutive rows without an outcome
MAX_BOUNDARIES, MAX_PROJECTIONS, NEWTON_STEPS = 3, 4, 12
TOLERANCE = 1e-4  # in standard deviations; it exceeds the rounding of single precision
MIN_VARIANCE = 0.01  # keeps a distance finite along a column that is constant where observed
SCREENING_ROWS = 8  # a direction is skipped if two of its outermost rows have an outcome
SEPARABLE_ROWS_PER_COLUMN = 2  # a fitted combination can separate this many rows by chance


class Face(NamedTuple):
    """The half-space x · normal ≤ limit."""

    normal: np.ndarray
    limit: float


class Support:
    """A polytope around the rows that have an outcome.

    Its faces are the extremes of the first `bounded_count` columns, and each boundary beyond which
    many rows lie and almost none has an outcome. Those are sought along every column, and along
    the combinations of columns that best separate rows with an outcome from rows without.

    Parameters
    ----------
    X : ndarray of shape (n, d)
        Standardised, with no NaN.
    is_observed : ndarray of shape (n,)
    bounded_count : int

    Attributes
    ----------
    normals : ndarray of shape (f, d)
        Scaled so that X · normal has unit variance among the rows with an outcome.
    limits : ndarray of shape (f,)
    boundary_count : int
        How many faces, from the first, have many rows beyond them.
    """

    def __init__(self, X: np.ndarray, is_observed: np.ndarray, bounded_count: int) -> None:
        observed, axes = X[is_observed], np.eye(X.shape[1])
        faces = _find_boundaries(X, is_observed, bounded_count)
        self.boundary_count = len(faces)
        for normal in (*axes[:bounded_count], *-axes[:bounded_count]):
            faces.append(Face(normal, (observed @ normal).max()))
        normals = np.reshape([face.normal for face in faces], (-1, X.shape[1]))
        covariance = np.atleast_2d(np.cov(observed.T)) + MIN_VARIANCE * axes
        scale = np.sqrt(np.einsum("fi,ij,fj->f", normals, covariance, normals))
        self.normals = normals / scale[:, None]
        self.limits = np.array([face.limit for face in faces]) / scale
        self._directions = self.normals @ covariance

    def project(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rows (k, d) moved inside, and their distance (k, f) beyond each face.

        A row moves along the regression of the columns on the face that it most exceeds, so
        correlated columns stay consistent. Distances are in standard deviations.
        """
        projected, rows = X.copy(), np.arange(len(X))
        distances = np.zeros((len(X), len(self.limits)))
        for _ in range(MAX_PROJECTIONS if len(self.limits) else 0):
            excess = projected[rows] @ self.normals.T - self.limits
            is_outside = excess.max(axis=1) > TOLERANCE
            rows, excess = rows[is_outside], excess[is_outside]
            step, face = excess.max(axis=1), excess.argmax(axis=1)
            projected[rows] -= step[:, None] * self._directions[face]
            distances[rows, face] += step
        return projected, distances


def _find_boundaries(X: np.ndarray, is_observed: np.ndarray, bounded_count: int) -> list[Face]:
    """Return faces in turn, each with the most remaining rows beyond it."""
    faces, axes = list[Face](), np.eye(d := X.shape[1])
    while not is_observed.all() and len(faces) < MAX_BOUNDARIES:
        normals = [*axes, *-axes]
        for width in sorted({bounded_count, d} - {0, 1}):
            normals.append(np.pad(_fit_discriminant(X[:, :width], is_observed), (0, d - width)))
        candidates = [Face(normal, _find_limit(X @ normal, is_observed)) for normal in normals]
        gains = [_count_excluded_rows(face, X[~is_observed]) for face in candidates]
        if max(gains) <= 0:
            break
        faces.append(face := candidates[np.argmax(gains)])
        is_inside = X @ face.normal <= face.limit
        X, is_observed = X[is_inside], is_observed[is_inside]
    return faces


def _count_excluded_rows(face: Face, X: np.ndarray) -> int:
    """Return the number of rows beyond a face, less what fitting its normal can achieve."""
    if np.isinf(face.limit):
        return 0
    free_count = np.count_nonzero(face.normal) - 1
    return int(np.sum(X @ face.normal > face.limit) - SEPARABLE_ROWS_PER_COLUMN * free_count)


def _find_limit(scores: np.ndarray, is_observed: np.ndarray) -> float:
    """Return the score beyond which significantly many rows lack an outcome, or infinity."""
    outermost = np.argpartition(-scores, min(SCREENING_ROWS, len(scores) - 1))[:SCREENING_ROWS]
    if is_observed[outermost].sum() > 1:
        return np.inf
    threshold = MAX_RELATIVE_FRACTION * is_observed.mean()
    is_beyond = fit_monotone_fraction(-scores, is_observed) <= threshold
    probability = bdtr(is_observed[is_beyond].sum(), is_beyond.sum(), is_observed.mean())
    return scores[~is_beyond].max() if probability < MAX_CHANCE_PROBABILITY else np.inf


def _fit_discriminant(X: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    """Return the coefficients (d,) of a weakly penalised logistic model of a missing outcome."""
    Z, coef = np.column_stack([X, np.ones(len(X))]), np.zeros(X.shape[1] + 1)
    for _ in range(NEWTON_STEPS):
        probability = expit(Z @ coef)
        hessian = Z.T * (probability * (1 - probability)) @ Z + np.eye(len(coef))
        coef += np.linalg.solve(hessian, Z.T @ (~is_observed - probability) - coef)
    return coef[:-1]
