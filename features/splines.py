"""B-spline bases from patsy's `bs`, evaluated as piecewise polynomials.

`bs` makes a pass over the data for each basis function. Here it is called once per knot vector, at
`degree` + 1 nodes in each knot interval, which determine every polynomial piece.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from patsy.splines import bs

if TYPE_CHECKING:
    from scipy.interpolate import PPoly


def compute_spline_basis(
    values: np.ndarray, knots: tuple[float, ...], degree: int = 3, *, drop_last: bool = False
) -> np.ndarray:
    """Evaluate the B-splines on `knots`, without the first, which an intercept makes redundant.

    Parameters
    ----------
    values : ndarray of shape (n,)
        Within the outer knots. NaN gives a row that contains NaN.
    knots : tuple of float
        Strictly increasing, both outer knots included.
    degree : int
        At least 1.
    drop_last : bool
        Omit the last B-spline too, so that every column is zero at both outer knots.

    Returns
    -------
    ndarray of shape (n, len(knots) + degree - 2 - drop_last)
    """
    pieces, scale, is_banded = _fit_polynomial_pieces(knots, degree, drop_last)
    result = pieces(values * scale)
    if not is_banded:
        return result
    basis = np.zeros((len(values), len(knots) + degree - 2 - drop_last))
    windows = sliding_window_view(basis, degree + 1, axis=1, writeable=True)
    windows[np.arange(len(values)), np.fmax(result[:, -1], 0).astype(int)] = result[:, :-1]
    return basis


@lru_cache(maxsize=256)
def _fit_polynomial_pieces(
    knots: tuple[float, ...], degree: int, drop_last: bool
) -> tuple[PPoly, float, bool]:
    """Return the basis as a function of `scale` × value, that `scale`, and whether it is banded.

    A wide basis is banded: it has only the `degree` + 1 columns that are nonzero in each knot
    interval, and then the index of the first of them.
    """
    from scipy.interpolate import PPoly  # slow to import

    scale = 2.0 ** -np.frexp(knots[-1] - knots[0])[1]  # exact, and keeps the powers finite
    edges, powers = scale * np.array(knots), np.arange(degree, 0, -1)
    starts, widths = edges[:-1, None], np.diff(edges)[:, None]
    nodes = np.minimum(starts + widths * np.arange(degree + 1) / degree, edges[1:, None])
    nodes[:, -1] = edges[1:]
    basis = bs(nodes.ravel(), knots=edges[1:-1], degree=degree)[:, : -1 if drop_last else None]
    basis = basis.reshape(*nodes.shape, -1)
    # Nodes coincide where knots differ only by rounding, which needs the slower pseudo-inverse.
    invert = np.linalg.inv if np.diff(nodes).all() else np.linalg.pinv
    inverse = invert(((nodes[:, 1:] - starts) / widths)[..., None] ** powers)
    slopes = inverse @ (basis[:, 1:] - basis[:, :1]) / (widths**powers)[..., None]
    # A constant piece starts at the last knot, so the values at every knot are exactly patsy's.
    coefficients = np.zeros((degree + 1, len(edges), basis.shape[2]))
    coefficients[:-1, :-1] = slopes.swapaxes(0, 1)
    coefficients[-1] = np.vstack([basis[:, 0], basis[-1, -1]])
    if is_banded := basis.shape[2] > 2 * degree + 5:
        offsets = np.arange(-1, len(edges) - 1).clip(0, basis.shape[2] - degree - 1)
        band = np.take_along_axis(coefficients, offsets[None, :, None] + np.arange(degree + 1), 2)
        coefficients = np.zeros((degree + 1, len(edges), degree + 2))
        coefficients[..., :-1], coefficients[-1, :, -1] = band, offsets
    return PPoly.construct_fast(coefficients, np.append(edges, edges[-1] + 1)), scale, is_banded
