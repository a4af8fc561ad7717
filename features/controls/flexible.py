"""Controls that hold any column fixed, whatever its scale and the shape of its effect."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from features.controls.matrix import GALAXIES_PER_KNOT, MAX_INNER_KNOTS, MIN_SPLINE_GALAXIES
from features.splines import compute_spline_basis

MAX_LEVELS = 6  # a numeric column with no more values than this is categorical
MAX_INTERACTING_COLUMNS = 4
NORMAL_SCORES = np.linspace(-3.2, 3.2, 65)

Basis = Callable[[np.ndarray], np.ndarray]


class ControlBlock(NamedTuple):
    """The terms (n, c) that hold one column fixed, and whether that column has two values."""

    values: np.ndarray
    is_binary: bool


def fit_smooth_basis(reference: np.ndarray, galaxy_count: float) -> Basis:
    """Return the function from values (n,) to a basis (n, b) that suits these reference values.

    The basis is the value itself and, if `galaxy_count` is at least 50, a cubic spline in its
    normal score, with an inner knot per 150 galaxies and 6 at most. A skewed column and its
    logarithm therefore give the same spline. Values are clipped at ±3.2 in normal score.
    """
    sorted_values = np.sort(reference)
    ranks = np.linspace(0, 1, len(sorted_values) + 2)[1:-1]
    points = np.unique(np.interp(NORMAL_SCORES, ndtri(ranks), sorted_values))
    if galaxy_count < MIN_SPLINE_GALAXIES or len(points) <= MAX_LEVELS:
        return lambda values: values.clip(points[0], points[-1])[:, None]
    rank_sums = np.searchsorted(sorted_values, points) + np.searchsorted(
        sorted_values, points, "right"
    )
    scores = ndtri((rank_sums / 2 / len(sorted_values)).clip(ranks[0], ranks[-1]))
    count = int(min(MAX_INNER_KNOTS, galaxy_count // GALAXIES_PER_KNOT))
    inner = np.linspace(max(scores[0], -2.4), min(scores[-1], 2.4), count + 2)[1:-1]
    knots = (scores[0], *inner, scores[-1])
    return lambda values: np.column_stack(
        [
            values.clip(points[0], points[-1]),
            compute_spline_basis(np.interp(values, points, scores), knots),
        ]
    )


def build_flexible_controls(columns: Sequence[pd.Series], galaxy_count: float) -> list[np.ndarray]:
    """Return the blocks (n, c) that hold these columns fixed: one for each, then interactions.

    A categorical column, or one with at most 6 values, gets an intercept for each value, and any
    other the basis of `fit_smooth_basis`. Missing values get an indicator. With up to 4 columns,
    the others interact with each binary one: centrals and satellites follow halo mass differently.

    Parameters
    ----------
    columns : sequence of Series of shape (n,)
    galaxy_count : float
        The number of galaxies with an outcome. It is divided among the columns to set their knots.

    Returns
    -------
    list of ndarray
    """
    return add_interactions(
        [build_block(column, galaxy_count / len(columns)) for column in columns]
    )


def add_interactions(parts: Sequence[ControlBlock]) -> list[np.ndarray]:
    """Return the blocks of `parts` and, for up to 4, their products with each binary one."""
    blocks = [part.values for part in parts]
    return blocks + [blocks[j][:, :1] * blocks[i] for j, i in _list_interactions(parts)]


def _list_interactions(parts: Sequence[ControlBlock]) -> list[tuple[int, int]]:
    """Return the indices of each binary block and of a block that it multiplies."""
    if len(parts) > MAX_INTERACTING_COLUMNS:
        return []
    binary_indices = [j for j, part in enumerate(parts) if part.is_binary]
    return [
        (j, i)
        for j in binary_indices
        for i, part in enumerate(parts)
        if (i not in binary_indices or i > j)
        and min(count := parts[j].values[:, 0].sum(), len(part.values) - count)
        >= GALAXIES_PER_KNOT * 2
    ]


def list_control_names(columns: Sequence[pd.Series], galaxy_count: float) -> list[str]:
    """Return a name for each term of `build_flexible_controls`, from the names of `columns`."""
    parts = [build_block(column, galaxy_count / len(columns)) for column in columns]
    names = []
    for column, part in zip(columns, parts, strict=True):
        if is_categorical(column):
            suffixes = [f" = {value}" for value in pd.factorize(column, sort=True)[1][1:]]
        else:
            spline_count = part.values.shape[1] - 1 - column.hasnans
            suffixes = ["", *(f": spline {k + 1}" for k in range(spline_count))]
        suffixes += [" missing"] * column.hasnans
        names.append([f"{column.name}{suffix}" for suffix in suffixes])
    products = [
        f"{names[j][0]} × {name}" for j, i in _list_interactions(parts) for name in names[i]
    ]
    return [*chain.from_iterable(names), *products]


def is_categorical(column: pd.Series) -> bool:
    """Return whether a column gets an intercept for each value: it is text, or has at most 6."""
    return isinstance(column.dtype, pd.CategoricalDtype) or column.nunique() <= MAX_LEVELS


def build_block(column: pd.Series, galaxy_count: float) -> ControlBlock:
    """Return the terms of one column, with knots for `galaxy_count` galaxies."""
    is_present, level_count = column.notna().to_numpy(), column.nunique()
    if is_categorical(column):
        codes = pd.factorize(column, sort=True)[0]
        block = codes[:, None] == np.arange(1, codes.max() + 1)
    else:
        values = column.to_numpy(dtype=float)
        block = fit_smooth_basis(values[is_present], galaxy_count)(
            np.where(is_present, values, column.median())
        )
    block = np.column_stack([block, *([] if is_present.all() else [~is_present])])
    return ControlBlock(block.astype(float, copy=False), level_count == 2)
