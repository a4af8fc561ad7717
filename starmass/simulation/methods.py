"""The methods that a simulation compares, and how they share the work on one sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from debias import LEARNERS, RECIPES, RULES, DebiasedRegression
from debias.comparators import COMPARATORS, DATA_MODES, Comparator
from starmass.errors import InputError
from starmass.settings.model import check_choices
from starmass.simulation.draws import Replicate

# Alternatives to a learner: the true scores, or the observed fraction of rows.
FIXED_PROPENSITIES = ("true", "constant")

FittedEstimator = DebiasedRegression | Comparator


@dataclass(frozen=True)
class Method:
    """A recipe with its learner and rule, or a comparator with its data."""

    name: str = "standard"
    learner: str = "lr"
    rule: str = "1se"
    data: str = "complete"

    def __post_init__(self) -> None:
        check_choices("method", [self.name], RECIPES + COMPARATORS)
        check_choices("learner", [self.learner], (*LEARNERS, *FIXED_PROPENSITIES))
        check_choices("rule", [self.rule], RULES)
        check_choices("data", [self.data], DATA_MODES)

    @property
    def label(self) -> str:
        """The method's name in tables."""
        details = [self.learner, self.rule] if self.name in RECIPES else [self.data]
        return " ".join([self.name, *details])

    def fit(
        self, sample: Replicate, y: np.ndarray, shared: dict[object, FittedEstimator]
    ) -> FittedEstimator:
        """Fit the outcomes y. `shared` holds the other methods' fits of the same y."""
        if self.name not in RECIPES:
            key = (self.name, self.data)
        else:
            key = (self.name, self.learner if self.learner in FIXED_PROPENSITIES else "learned")
        if key not in shared:
            y = y if key[1] == "oracle" else np.where(sample.observed, y, np.nan)
            if key in sample.fit_cache:
                shared[key] = sample.fit_cache[key].with_outcome(y)
            else:
                shared[key] = sample.fit_cache[key] = self._fit_from_scratch(sample, y)
        fit = shared[key]
        if isinstance(fit, Comparator):
            return fit
        if self.learner in FIXED_PROPENSITIES:
            return fit.using(rule=self.rule)
        return fit.using(propensity=self.learner, rule=self.rule)

    def _fit_from_scratch(self, sample: Replicate, y: np.ndarray) -> FittedEstimator:
        if self.name in RECIPES:
            fit = DebiasedRegression(recipe=self.name, random_state=sample.seed)
            return fit.fit(sample.X, y, propensity_scores=self._get_fixed_scores(sample))
        scores = sample.propensity
        if scores is None and self.data == "ipw":
            scores = DebiasedRegression(random_state=sample.seed).fit(sample.X, y).propensity_
        return Comparator(self.name, self.data, sample.intercept).fit(sample.X, y, scores)

    def _get_fixed_scores(self, sample: Replicate) -> np.ndarray | None:
        if self.learner == "constant":
            return np.full(len(sample.observed), sample.observed.mean())
        if self.learner == "true" and sample.propensity is None:
            raise InputError("A real catalogue's true propensities are unknown: name a learner.")
        return sample.propensity if self.learner == "true" else None


def methods_of(
    names: Iterable[str],
    learners: Iterable[str] = ("lr",),
    rules: Iterable[str] = ("1se",),
    data: Iterable[str] = ("complete",),
) -> tuple[Method, ...]:
    """List each recipe with every learner and rule, and each comparator on every kind of data.

    Parameters
    ----------
    names : iterable of str
        Recipes and comparators.
    learners : iterable of str
        Propensity learners, "true" or "constant".
    rules : iterable of str
        Rules for γ.
    data : iterable of str
        The comparators' rows: "complete", "ipw" or "oracle".

    Returns
    -------
    tuple of Method
    """
    methods = (Method(*choice) for choice in product(names, learners, rules, data))
    return tuple({method.label: method for method in methods}.values())
