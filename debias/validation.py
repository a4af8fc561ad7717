"""Checks on the arrays and tables that users pass."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from debias.errors import InferenceError


def validate_array(
    name: str, values: ArrayLike, *shapes: tuple, allow_missing: bool = False
) -> np.ndarray:
    """Return `values` as finite floats of one of the shapes, in which a string means any length.

    A matrix in single precision stays so, as it may be large.
    """
    try:
        if hasattr(values, "toarray") or np.asarray(values).dtype.kind == "c":
            raise TypeError("Complex data not supported, nor sparse matrices.")
        is_float32 = isinstance(values, np.ndarray) and (values.dtype, values.ndim) == (
            np.float32,
            2,
        )
        array = np.asanyarray(values, dtype=np.float32 if is_float32 else np.float64)
        array = np.ma.filled(array, np.nan).view(np.ndarray)
    except (TypeError, ValueError) as error:
        raise InferenceError(f"{name} must hold numbers only: {error}") from None
    if not any(
        len(shape) == array.ndim
        and all(isinstance(b, str) or a == b for a, b in zip(array.shape, shape, strict=True))
        for shape in shapes
    ):
        expected = " or ".join(str(shape).replace("'", "") for shape in shapes)
        raise InferenceError(f"{name} must have shape {expected}, not {array.shape}.")
    needs_scan = (
        allow_missing or not np.isfinite([array.min(initial=0), array.max(initial=0)]).all()
    )
    if (
        needs_scan
        and (is_invalid := np.isinf(array) if allow_missing else ~np.isfinite(array)).any()
    ):
        index = np.unravel_index(is_invalid.argmax(), array.shape)
        hint = f"{name} may hold no NaN or inf."
        hint = "Mark a missing value with NaN." if allow_missing else hint
        raise InferenceError(f"{name}[{', '.join(map(str, index))}] is {array[index]}. {hint}")
    return array


def validate_outcomes(values: ArrayLike, n: int, observed: np.ndarray | None = None) -> np.ndarray:
    """Return (n,) outcomes, NaN where missing. If `observed` (n,) is given, they must match it."""
    if values is None:
        raise InferenceError("The fit requires y to be passed, but the target y is None.")
    y = validate_array("y", values, (n,), allow_missing=True)
    if observed is not None and not np.array_equal(~np.isnan(y), observed):
        raise InferenceError("y must be missing in the same rows as the y passed to fit.")
    return y


def validate_probabilities(name: str, values: ArrayLike, n: int) -> np.ndarray:
    """Return (n,) numbers from 0 to 1, not all zero."""
    array = validate_array(name, values, (n,))
    if array.min() < 0 or array.max() > 1 or not array.any():
        span = f"{array.min():.4g} to {array.max():.4g}"
        raise InferenceError(f"{name} must lie from 0 to 1 and not all be 0; they run from {span}.")
    return array


def validate_row_indices(rows: ArrayLike | None, count: int, n: int) -> np.ndarray:
    """Return `rows` as `count` indices below n, where −1 means no row; None gives all −1."""
    if rows is None:
        return np.full(count, -1)
    index = validate_array("own_rows", np.atleast_1d(rows), (count,)).astype(int)
    if (invalid := index[(index < -1) | (index >= n)]).size:
        raise InferenceError(
            f"A row index must be from 0 to {n - 1}, or −1 for none, not {invalid[0]}."
        )
    return index


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise InferenceError unless `value` is one of `choices`."""
    if value not in choices:
        raise InferenceError(f"Unknown {name} {value!r}: choose from {', '.join(choices)}.")


def format_names(names: Iterable, max_count: int = 8) -> str:
    """Join the first `max_count` names for a message."""
    names = [str(name) for name in names]
    return ", ".join(names[:max_count]) + (
        f" and {len(names) - max_count} more" if names[max_count:] else ""
    )


class ColumnSchema:
    """The column labels of a training table, against which queries are aligned.

    Attributes
    ----------
    labels : ndarray of shape (d,)
        The table's column labels, or for an array the numbers from 0.
    """

    def __init__(self, table: Any, d: int) -> None:
        self.has_labels = hasattr(table, "columns")
        self.labels = np.fromiter(table.columns if self.has_labels else range(d), object)

    def parse_queries(
        self, name: str, rows: Any, allow_missing: bool = False
    ) -> tuple[np.ndarray, int | slice]:
        """Return queries (k, d), and the index that gives a result the shape of `rows`.

        After training on a table, a DataFrame or Series is matched to it by label. One whose
        labels are 0 to d − 1 is, like an array, matched by position.
        """
        expected = list(self.labels)
        actual = list(getattr(rows, "columns", rows.index if hasattr(rows, "iloc") else expected))
        array = validate_array(
            name, rows, (len(expected),), ("k", len(expected)), allow_missing=allow_missing
        )
        if self.has_labels and actual != expected:
            position = {label: j for j, label in enumerate(actual)}
            if len(position) == len(expected) and position.keys() == set(expected):
                array = array[..., [position[label] for label in expected]]
            elif actual != list(range(len(expected))):
                raise InferenceError(
                    f"{name} must have the fit's columns, each once. They differ in: "
                    f"{format_names(sorted(set(expected) ^ set(actual), key=str)) or 'order'}."
                )
        return np.atleast_2d(array), 0 if array.ndim == 1 else slice(None)
