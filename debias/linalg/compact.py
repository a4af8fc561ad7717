"""Single-precision storage for large matrices."""

from typing import Any

import numpy as np

from debias.linalg.grams import iter_blocks

MAX_FLOAT64_CELLS = 50_000_000  # a larger design is stored in single precision


class CompactMatrix:
    """A matrix (n, d) that is stored in single precision, and read and multiplied in double."""

    __array_ufunc__ = None  # so that `array @ self` calls __rmatmul__

    def __init__(self, n: int, d: int) -> None:
        self.shape, self._values = (n, d), np.empty((n, d), np.float32)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._values[index].astype(np.float64)

    def __setitem__(self, index: Any, values: np.ndarray) -> None:
        self._values[index] = values

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [self[rows] @ right for rows in iter_blocks(*self.shape, fit_cache=True)]
        )

    def __rmatmul__(self, left: np.ndarray) -> Any:
        return sum(
            left[..., rows] @ self[rows] for rows in iter_blocks(*self.shape, fit_cache=True)
        )


def allocate_matrix(n: int, d: int) -> Any:
    """Allocate an array (n, d), or a `CompactMatrix` above `MAX_FLOAT64_CELLS`."""
    return CompactMatrix(n, d) if n * d > MAX_FLOAT64_CELLS else np.empty((n, d))
