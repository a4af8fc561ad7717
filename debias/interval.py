"""The result type: estimates with their standard errors, intervals and tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtr, stdtrit

from debias.errors import InferenceError
from debias.notes import Note

if TYPE_CHECKING:
    import pandas as pd

FloatOrArray = Any  # a float for one query, an array (k,) for several
BAND_DRAWS = 20_000
TABLE_FIELDS = ("estimate", "std_error", "lower", "upper")


@dataclass(frozen=True, eq=False, repr=False)
class Interval:
    """An estimate in the outcome's units. Fields are floats for one query, else arrays.

    Attributes
    ----------
    estimate, std_error, lower, upper : float or ndarray of shape (k,)
    level : float
        The nominal coverage probability.
    df : float or ndarray of shape (k,)
        Degrees of freedom of the t distribution behind the bounds and p-values.
    notes : tuple of Note
        Remarks and warnings about this estimate.
    covariance : ndarray of shape (k, k) or None
        Between the estimates, where it is known.
    """

    estimate: FloatOrArray
    std_error: FloatOrArray
    lower: FloatOrArray
    upper: FloatOrArray
    level: float = 0.95
    df: FloatOrArray = np.inf
    notes: tuple[Note, ...] = ()
    covariance: np.ndarray | None = None

    @classmethod
    def from_error(
        cls,
        estimate: ArrayLike,
        std_error: ArrayLike,
        level: float = 0.95,
        df: ArrayLike = np.inf,
        notes: tuple[Note, ...] = (),
        covariance: np.ndarray | None = None,
    ) -> Interval:
        """Build a t interval. It must be finite, and have a positive width or a note."""
        centre, error, dfs = np.array(np.broadcast_arrays(estimate, std_error, df), float)
        if not (np.isfinite(centre).all() and np.isfinite(error).all()):
            raise InferenceError("The answer overflows: the query or the outcome is too large.")
        if not ((error > 0).all() or notes):
            raise InferenceError("The interval would have no width: no outcome has any weight.")
        margin = stdtrit(dfs, (1 + validate_level(level)) / 2) * error
        return cls(centre, error, centre - margin, centre + margin, level, dfs, notes, covariance)

    @classmethod
    def concatenate(cls, parts: Sequence[Interval], level: float) -> Interval:
        """Concatenate t intervals, and recompute their bounds at `level`."""
        estimate, error, df = (
            np.hstack([[], *(getattr(part, name) for part in parts)])
            for name in ("estimate", "std_error", "df")
        )
        notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        return cls.from_error(estimate, error, level, df, notes)

    def __getitem__(self, index: Any) -> Interval:
        shape, names = np.shape(self.estimate), (*TABLE_FIELDS, "df")
        parts = {name: np.broadcast_to(getattr(self, name), shape)[index] for name in names}
        return replace(self, covariance=None, **parts)

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame (k, 4) of `estimate`, `std_error`, `lower` and `upper`."""
        import pandas as pd

        return pd.DataFrame({name: np.atleast_1d(getattr(self, name)) for name in TABLE_FIELDS})

    def __repr__(self) -> str:
        """Format the bounds to the second digit of the smallest standard error, then the notes."""
        min_error = np.min(self.std_error, where=self.std_error > 0, initial=10)
        format_number = f"{{:.{max(0, 1 - int(np.floor(np.log10(min_error))))}f}}".format
        name = f"{100 * self.level:g}% interval"
        if np.ndim(self.estimate):
            text = f"{name}s\n{self.to_frame().to_string(float_format=format_number, max_rows=20)}"
        else:
            estimate, error, lower, upper = (
                format_number(getattr(self, field)) for field in TABLE_FIELDS
            )
            text = f"{estimate} ± {error} ({name} {lower} to {upper})"
        return "\n".join([text, *self.notes])

    @property
    def _statistic(self) -> FloatOrArray:
        return self.estimate / np.where(self.std_error > 0, self.std_error, np.inf)

    @property
    def p_less(self) -> FloatOrArray:
        """The one-sided p-value for "the true value is below zero"."""
        return stdtr(self.df, self._statistic)

    @property
    def p_greater(self) -> FloatOrArray:
        """The one-sided p-value for "the true value is above zero"."""
        return stdtr(self.df, -self._statistic)

    @property
    def p_value(self) -> FloatOrArray:
        """The two-sided p-value against zero."""
        return 2 * np.minimum(self.p_less, self.p_greater)

    def simultaneous(self) -> Interval:
        """Return an Interval whose bounds hold for all the estimates at once (a sup-t band)."""
        errors = np.atleast_1d(self.std_error)
        pointwise_level = self.level ** (1 / len(errors))  # Šidák's level, valid at any correlation
        if self.covariance is not None:
            draws = np.random.default_rng(0).multivariate_normal(
                np.zeros(len(errors)),
                self.covariance / np.outer(errors, errors),
                BAND_DRAWS,
                check_valid="ignore",
            )
            pointwise_level = 2 * ndtr(np.quantile(np.abs(draws).max(axis=1), self.level)) - 1
        margin = (
            stdtrit(self.df, (1 + np.maximum(pointwise_level, self.level)) / 2) * self.std_error
        )
        return replace(self, lower=self.estimate - margin, upper=self.estimate + margin)

    def power(self, effect: ArrayLike) -> FloatOrArray:
        """The power of the two-sided test against zero.

        Parameters
        ----------
        effect : float or array-like
            The true value, in the outcome's units.

        Returns
        -------
        float or ndarray
        """
        critical_value = stdtrit(self.df, (1 + self.level) / 2)
        size = np.asarray(effect) / self.std_error
        return stdtr(self.df, size - critical_value) + stdtr(self.df, -size - critical_value)

    def detectable(self, power: float = 0.8) -> FloatOrArray:
        """The minimum detectable effect of the two-sided test against zero.

        Parameters
        ----------
        power : float
            The probability with which the test should detect it.

        Returns
        -------
        float or ndarray of shape (k,)
        """
        sizes = stdtrit(self.df, (1 + self.level) / 2) + stdtrit(self.df, validate_level(power))
        return sizes * self.std_error


def validate_level(level: float) -> float:
    """Return `level` if it is a probability."""
    if not 0 < level < 1:
        raise InferenceError(f"The level must lie between 0 and 1, such as 0.95, not {level}.")
    return level
