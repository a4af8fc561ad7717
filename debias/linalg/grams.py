"""Weighted Gram matrices of a design and of its folds, in the form the kernels read."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

BLOCK_CELLS = 4_000_000  # temporaries are split into blocks of about this many numbers
CACHE_CELLS = 100_000
NO_SUMS, NO_ROWS = np.empty((0, 0, 0)), np.empty((0, 0))


class GramMatrices(NamedTuple):
    """Σ ωᵢXᵢXᵢᵀ by fold. A wide design keeps its rows instead, so that no d × d array exists.

    Attributes
    ----------
    sums : ndarray of shape (n_folds + 1, d, d), or empty
        The sum over each fold, then over all rows.
    rows : ndarray of shape (n, d), or empty
        The rows times √ω.
    fold : ndarray of shape (n,)
        The fold of each of `rows`.
    sizes : ndarray of shape (n_folds + 1,)
        The divisor of each sum.
    max_rank : int
        An upper bound on the rank.
    """

    sums: np.ndarray
    rows: np.ndarray
    fold: np.ndarray
    sizes: np.ndarray
    max_rank: int

    @classmethod
    def from_matrix(cls, gram: np.ndarray, count: float = 1.0) -> GramMatrices:
        """Represent gram / count."""
        sums = np.require(gram, np.float64, ["C", "W"])[None]
        return cls(sums, NO_ROWS, np.empty(0, np.int64), np.full(1, float(count)), len(gram))

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> GramMatrices:
        """Represent rowsᵀrows / n without forming it."""
        (n, d), rows = rows.shape, np.require(rows, np.float64, ["C", "W"])
        return cls(NO_SUMS, rows, np.zeros(n, np.int64), np.full(1, float(n)), min(n, d))

    @classmethod
    def from_folds(
        cls, X: np.ndarray, weights: np.ndarray, centre: np.ndarray, fold: np.ndarray
    ) -> GramMatrices:
        """The dual's matrices Σ ωᵢ(Xᵢ − centre)(Xᵢ − centre)ᵀ / 2n."""
        n, d = X.shape
        counts = np.bincount(fold)
        sizes = 2.0 * np.append(counts, n)
        if d > 2 * n or d > max(n, 2000):
            rows = (X[:] - centre) * np.sqrt(weights)[:, None]
            return cls(NO_SUMS, rows, fold, sizes, n)
        sums = np.empty((len(sizes), d, d))
        for f in range(len(counts)):
            compute_scatter_matrix(X, np.flatnonzero(fold == f), centre, weights, out=sums[f])
        sums[:-1].sum(axis=0, out=sums[-1])
        return cls(sums, NO_ROWS, fold, sizes, min(n, d))

    def matvec(self, vector: np.ndarray) -> np.ndarray:
        """The Gram matrix of all rows times a vector (d,), or a stack of them (k, d)."""
        if self.sums.size:
            return vector @ self.sums[-1] / self.sizes[-1]
        return (vector @ self.rows.T) @ self.rows / self.sizes[-1]

    def get_rows(self, columns: np.ndarray) -> np.ndarray:
        """Return the rows (k, d) at `columns` of the Gram matrix of all rows."""
        if self.sums.size:
            return self.sums[-1, columns] / self.sizes[-1]
        return self.rows[:, columns].T @ self.rows / self.sizes[-1]


def iter_blocks(count: int, width: int, *, fit_cache: bool = False) -> Iterator[slice]:
    """Split `count` items of `width` numbers into slices; with `fit_cache`, cache-sized ones."""
    step = max(1, (CACHE_CELLS if fit_cache else BLOCK_CELLS) // max(width, 1))
    return (slice(start, start + step) for start in range(0, max(count, 1), step))


def compute_scatter_matrix(
    X: np.ndarray,
    rows: np.ndarray,
    centre: np.ndarray,
    weights: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Σ ωᵢ(Xᵢ − centre)(Xᵢ − centre)ᵀ over the given rows, without a copy of X."""
    for block in iter_blocks(len(rows), X.shape[1]):
        part = X[rows[block]]
        part -= centre
        if weights is not None:
            part *= np.sqrt(weights[rows[block], None])
        if block.start == 0:
            total = np.matmul(part.T, part, out=out)
        else:
            total += part.T @ part
    return total
