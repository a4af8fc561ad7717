"""A real catalogue's design, with a truth planted in it."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np

from starmass.catalog.schema import OUTCOME_COLUMN
from starmass.errors import InputError
from starmass.pipeline.fit import Study
from starmass.simulation.designs import MAX_DESIGN_CELLS, MIN_DESIGN_ROWS
from starmass.simulation.draws import Outcome, Replicate, create_rng


class Planted:
    """The truth is a ridge fit to the real outcomes; the noise is its residuals with random signs.

    The columns and the missing rows stay as they are, so all runs share their debiasing weights.

    Parameters
    ----------
    X, y : The sample's design (n, d) and outcomes (n,), NaN where missing.
    galaxies : The design rows (d,), by name, whose means are estimated.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, galaxies: dict[str, np.ndarray]) -> None:
        from sklearn.linear_model import RidgeCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self.X, self.observed, self.galaxies = X, ~np.isnan(y), galaxies
        if self.observed.sum() < MIN_DESIGN_ROWS or not galaxies:
            raise InputError(
                f"Planting a truth needs {MIN_DESIGN_ROWS} masses and a galaxy to ask for."
            )
        ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 5, 25)))
        ridge.fit(X[self.observed], y[self.observed])
        self.mean = ridge.predict(X)
        self.truth = ridge.predict(np.array(list(galaxies.values())))
        self.residuals = y - self.mean
        digest = hashlib.sha256()
        for array in (X, y, *galaxies.values()):
            digest.update(np.ascontiguousarray(array).data)
        self._digest = digest.hexdigest()

    @classmethod
    def from_study(cls, study: Study, count: int = 60) -> Planted:
        """Plant a truth in a study's sample, with `count` galaxies held out as the queries."""
        if study.X.size > MAX_DESIGN_CELLS:
            raise InputError(
                f"A simulation takes {MAX_DESIGN_CELLS:,} values at most: cut the sample."
            )
        n = len(study.y)
        rng = np.random.default_rng(study.settings.seed)
        query_rows = np.sort(rng.choice(n, min(count, n // 10), replace=False))
        galaxies = dict(zip(study.table["id"].iloc[query_rows], study.X[query_rows], strict=True))
        return cls(np.delete(study.X, query_rows, axis=0), np.delete(study.y, query_rows), galaxies)

    @property
    def units(self) -> dict[str, str]:
        """The units of the columns of a table of runs, and of its summary."""
        masses = dict.fromkeys(
            ("truth", "estimate", "lower", "upper", "pilot"), OUTCOME_COLUMN.unit
        )
        differences = ("std_error", "abs_bias", "abs_bias_mc", "length", "length_mc")
        return masses | dict.fromkeys(differences, "dex")

    def describe(self) -> dict[str, Any]:
        """Return the parameters that determine the draws."""
        n, d = self.X.shape
        return {"n": n, "d": d, "galaxies": list(self.galaxies), "digest": self._digest}

    def draw(self, seed: int, run: int) -> tuple[Replicate, list[Outcome]]:
        """Return one run's data. Missing residuals are resampled, for oracle comparators."""
        rng = create_rng(seed, run, "signs")
        resampled = rng.choice(self.residuals[self.observed], len(self.X))
        noise = np.where(self.observed, self.residuals, resampled) * rng.choice(
            [-1, 1], len(self.X)
        )
        return self._sample, [Outcome("ridge", "real", self.mean + noise, self.truth)]

    @cached_property
    def _sample(self) -> Replicate:
        return Replicate(self.X, self.observed, None, self.galaxies, intercept=True, seed=0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sample"}
