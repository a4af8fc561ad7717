"""The last stage: the fit, and the study through which analyses access every stage."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, NamedTuple

import numpy as np
import pandas as pd

from debias import LEARNERS, RULES, DebiasedRegression, Note
from debias.weights.outcome_fit import MIN_OUTCOMES
from features import FeatureMap, sky_patches
from features.controls.matrix import MIN_GALAXIES_PER_PATCH, has_positions
from features.design.feature_map import MAX_FLOAT64_CELLS
from features.geometry.patches import MAX_PATCHES, assign_box_patches
from starmass.catalog import Catalog
from starmass.catalog.columns.summary import build_covariate_notes
from starmass.errors import InputError
from starmass.pipeline.design import run_design_stage
from starmass.pipeline.environment import add_environment_columns
from starmass.pipeline.filaments import is_box
from starmass.pipeline.sample import Sample, run_sample_stage
from starmass.pipeline.source import run_source_stage
from starmass.result import INTERVAL_FIELDS, Result
from starmass.runtime.limits import get_limit_label, get_limits
from starmass.runtime.store import StageResult, build_cache_key, get_or_compute, stage
from starmass.settings.model import SLOPE_SCALES, STUDY_GROUPS, Settings, check_choices


class Model(NamedTuple):
    X: np.ndarray | None  # a large design is rebuilt on access: the fit has its own copy
    groups: np.ndarray | None
    fit: DebiasedRegression | None  # of the mass; None if too few galaxies have one

    @property
    def nbytes(self) -> int:
        """The design, its standardised copy, and a dozen Gram matrices."""
        if self.fit is None:
            return 0 if self.X is None else self.X.nbytes
        n, d = self.fit.n_samples_, self.fit.n_features_in_
        return 2 * 8 * n * d + 12 * 8 * d**2


@dataclass(frozen=True, eq=False)
class Study:
    """A sample with its design and fit. It returns copies, so edits affect no later result.

    Attributes
    ----------
    settings : Settings
    sample : Sample
    table : DataFrame of shape (n, k)
        The sample's rows of the catalogue, in the order of `X`.
    features : FeatureMap
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
        The mass, NaN where it is missing.
    groups : ndarray of shape (n,) or None
        Patches of sky, if there are positions.
    fit : DebiasedRegression
        With the first learner and rule. It is computed lazily.

    Notes
    -----
    `y` and `fit` raise `InputError` if the sample has too few masses. Code that also serves a
    catalogue with none reads `sample.y`.
    """

    settings: Settings
    source: StageResult[Catalog] = field(repr=False)
    _sample: StageResult[Sample] = field(repr=False)
    _features: StageResult[FeatureMap] = field(repr=False)
    _model: StageResult[Model] = field(repr=False)

    @functools.cached_property
    def sample(self) -> Sample:
        return self._sample.value

    @functools.cached_property
    def features(self) -> FeatureMap:
        return self._features.value

    @property
    def catalog(self) -> Catalog:
        return self.sample.catalog

    @property
    def table(self) -> pd.DataFrame:
        return self.sample.table

    @property
    def X(self) -> np.ndarray:
        X = self._model.value.X
        return self.features.transform(self.table) if X is None else X

    @functools.cached_property
    def y(self) -> np.ndarray:
        self.sample.require_masses()
        return self.sample.y.to_numpy(dtype=float)

    @property
    def groups(self) -> np.ndarray | None:
        return self._model.value.groups

    @property
    def fit(self) -> DebiasedRegression:
        return self.fit_without_row(-1)

    def fit_without_row(self, row: int) -> DebiasedRegression:
        """Return the fit with one row's outcome held out; −1 holds out none."""
        self.sample.require_masses()
        settings, model = self.settings, self._model if row < 0 else _hold_out_row(self._model, row)
        method = {"propensity": settings.learners[0], "rule": settings.rules[0]}
        fit = model.value.fit
        assert fit is not None
        return fit.using(**method, gamma=settings.gamma)

    @property
    def key(self) -> Hashable | None:
        return build_cache_key([self._model.key, self.settings])

    @property
    def sample_key(self) -> Hashable | None:
        return self._sample.key

    @property
    def slope_unit(self) -> str:
        return SLOPE_SCALES[self.settings.scale][0]

    @property
    def slope_units(self) -> dict[str, str]:
        return dict.fromkeys(INTERVAL_FIELDS, self.slope_unit)

    def restrict_settings(self, *names: str) -> Study:
        """Return the same stages under only these fields and groups of the settings."""
        return replace(self, settings=self.settings.only(*names))

    def add_environment_columns(self, expressions: Iterable[str]) -> Study:
        """Return the same study with the environment's columns, if an expression names one."""
        catalog = add_environment_columns(self.source, self.catalog, self.settings, expressions)
        if catalog is self.catalog:
            return self
        table, notes = catalog.table.iloc[self.sample.rows], (*self.sample.notes, catalog.notes[-1])
        sample = replace(self.sample, catalog=catalog, table=table, notes=notes)
        return replace(
            self, _sample=StageResult(build_cache_key([self._sample.key, "environment"]), sample)
        )

    def read_expression[T](
        self, reader: Callable[[Catalog, pd.DataFrame, Any], T], expression: str | None
    ) -> T:
        """Return `reader` applied to an expression and the sample's rows. It is cached."""
        key = [reader, self._sample.key, (expression,)]
        return get_or_compute(key, lambda: reader(self.catalog, self.table, expression)).value

    def replace_controls(self, hold: Iterable[str]) -> Study:
        """Return the same stages with other controls."""
        return replace(self, settings=replace(self.settings, hold=tuple(hold)))

    def replace_seed(self, seed: int) -> Study:
        """Return the same sample, web and shuffled skies, with fits under another `seed`."""
        model = _fit_model(self._sample, self._features, seed)
        return replace(self, settings=replace(self.settings, seed=seed), _model=model)

    def replace_covariates(self, covariates: tuple[str, ...]) -> Study:
        """Return the same sample, with a design and fit of other covariates."""
        settings = replace(self.settings, covariates=covariates)
        features = run_design_stage(self._sample, settings)
        model = _fit_model(self._sample, features, settings.seed)
        return replace(self, settings=settings, _features=features, _model=model)

    def replace_settings(self, **changes: Any) -> Study:
        """Return the study of the same source under other settings."""
        return _run_stages(self.source, replace(self.settings, **changes))

    def build_result(
        self,
        table: pd.DataFrame,
        sentence: str,
        units: Mapping[str, str] | None = None,
        notes: Iterable[Note] = (),
        **numbers: Any,
    ) -> Result:
        """Return a result with this study's counts and notes. Tables among `numbers` are parts."""
        n, d = len(self.table), len(self.features.names)
        covariate_notes = build_covariate_notes(self.catalog, self.features.spec.covariates)
        stage_notes = [
            *self.sample.notes,
            *(Note(text, "features") for text in self.features.notes),
        ]
        tables = {k: numbers.pop(k) for k, v in [*numbers.items()] if isinstance(v, pd.DataFrame)}
        counts = (n, int(self.sample.y.isna().sum()), d, self.catalog.simulated)
        result = Result(table, sentence, units or {}, (), numbers, tables, *counts)
        return result.add_notes([*stage_notes, *covariate_notes, *notes])


def open_study(settings: Settings) -> Study:
    """Prepare an analysis, reusing the cached stages of earlier ones.

    Parameters
    ----------
    settings : Settings

    Returns
    -------
    Study
        Its design may have up to 6,000 features and 10⁹ values.
    """
    return _run_stages(run_source_stage(settings), settings)


def build_study(catalog: Catalog, settings: Settings) -> Study:
    """Prepare an analysis of a catalogue in memory. Its stages are not cached."""
    return _run_stages(StageResult(None, catalog), settings)


def cache_per_study[**P, T](
    compute: Callable[Concatenate[Study, P], T],
) -> Callable[Concatenate[Study, P], T]:
    """Cache a function of a study and hashable arguments, under its study and trend settings."""

    @functools.wraps(compute)
    def get_cached(study: Study, /, *args: P.args, **kwargs: P.kwargs) -> T:
        restricted = study.restrict_settings(*STUDY_GROUPS, "trend")
        key = [compute, restricted.key, args, *kwargs.items()]
        return get_or_compute(key, lambda: compute(restricted, *args, **kwargs)).value

    return get_cached


def _run_stages(source: StageResult[Catalog], settings: Settings) -> Study:
    check_choices("learner", settings.learners, LEARNERS)
    check_choices("rule", settings.rules, RULES)
    sample = run_sample_stage(source, settings)
    features = run_design_stage(sample, settings)
    return Study(settings, source, sample, features, _fit_model(sample, features, settings.seed))


@stage
def _fit_model(sample: Sample, features: FeatureMap, seed: int) -> Model:
    table, limits = sample.table, get_limits()
    n, d = len(table), len(features.names)
    if n * d > limits.design_cells or d > limits.features:
        raise InputError(
            f"{n:,} galaxies with {d:,} features is past {get_limit_label()} of "
            f"{limits.features:,} features and {limits.design_cells:,} values. "
            "Use fewer covariates, knots or galaxies."
        )
    X, y = features.transform(table), sample.y.to_numpy(dtype=float)
    has_masses = sample.y.count() >= MIN_OUTCOMES
    fit = DebiasedRegression(random_state=seed).fit(X, y) if has_masses else None
    return Model(X if X.size <= MAX_FLOAT64_CELLS else None, assign_patches(sample), fit)


def assign_patches(sample: Sample) -> np.ndarray | None:
    """Return the patch (n,) of each galaxy, or None without positions.

    A mass cut that leaves 50 galaxies per patch keeps the patches of the uncut sample. The same
    galaxies are then compared whether or not some masses are missing.
    """
    table, is_kept = sample.table, np.ones(len(sample.table), dtype=bool)
    if (
        sample.rows_before_mass_cut is not None
        and len(table) > MIN_GALAXIES_PER_PATCH * MAX_PATCHES
    ):
        table = sample.catalog.table.iloc[sample.rows_before_mass_cut]
        is_kept = np.isin(sample.rows_before_mass_cut, sample.rows)
    if is_box(table):
        labels = assign_box_patches(table.x, table.y, table.z)
    elif has_positions(table):
        labels = sky_patches(table.ra, table.dec, table.get("plate"))
    else:
        return None
    return np.unique(labels[is_kept], return_inverse=True)[1]


@stage
def _hold_out_row(model: Model, row: int) -> Model:
    assert model.fit is not None
    return model._replace(fit=model.fit.without(row))
