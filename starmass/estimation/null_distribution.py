"""A trend's coefficients on each shuffled sky, from pseudo-outcomes that move with the galaxies."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debias.aipw.regression import PseudoOutcomes
from debias.inference.excess import compute_coefficient_weights
from features.controls.flexible import ControlBlock, add_interactions, build_block
from features.controls.matrix import (
    DISTANCE_COLUMNS,
    build_control_matrix,
    to_log_distance,
)
from features.geometry.sphere import normalize_vectors
from starmass.catalog import Catalog
from starmass.catalog.columns.variables import read_variable
from starmass.estimation.controls import SKY_COLUMNS
from starmass.jobs import map_tasks
from starmass.pipeline.filaments import CARTESIAN_COLUMNS
from starmass.pipeline.fit import Study
from starmass.pipeline.sample import read_cut_variable, resolve_cut_column
from starmass.runtime.store import get_or_compute
from starmass.settings.model import Settings

type Cut = tuple[str, float, float]  # a column or a condition, and its range


@dataclass(frozen=True)
class NullDesign:
    """The regression that is repeated on each shuffled sky.

    Attributes
    ----------
    column : str
        The distance to regress on.
    standard_columns, extra_expressions : tuple of str
        The controls, as `ControlSet` divides them.
    galaxy_count : float
        The sample size that sets the knots of the extra controls' splines.
    has_patches : bool
        Whether each patch of sky has an intercept.
    cuts : tuple of Cut
        Applied in addition to the sample's.
    quantiles : tuple of float
        If any, the regressors are the bins of distance between them, and not the distance itself.
    """

    column: str
    standard_columns: tuple[str, ...]
    extra_expressions: tuple[str, ...]
    galaxy_count: float
    has_patches: bool
    cuts: tuple[Cut, ...] = ()
    quantiles: tuple[float, ...] = ()


def get_shuffled_columns(catalog: Catalog) -> frozenset[str]:
    """Return the columns that are measured anew on a shuffled sky. Others move with a galaxy."""
    return catalog.shuffles.columns if catalog.shuffles else frozenset()


def select_shuffled_cuts(catalog: Catalog, settings: Settings) -> list[Cut]:
    """Return the sample's cuts that must be applied again on each shuffled sky."""
    cuts = [(resolve_cut_column(catalog, name), low, high) for name, low, high in settings.cuts]
    shuffled = get_shuffled_columns(catalog)
    return [cut for cut in cuts if shuffled & {*read_cut_variable(catalog, cut[0]).sources}]


def estimate_null(study: Study, design: NullDesign, outcomes: PseudoOutcomes) -> np.ndarray:
    """Return the slope (K,) on each sky, or each bin's mean (K, k) less that of all the bins."""
    assert study.catalog.shuffles
    digest = hashlib.sha256(outcomes.weights.data).digest()
    key = [_compute_projections, study.catalog.shuffles.key, study.sample_key, study.settings.scale]
    compute = functools.partial(_compute_projections, study, design, outcomes.weights)
    estimates = get_or_compute([*key, design, digest], compute).value @ outcomes.scores
    if not design.quantiles:
        return estimates[:, 0]
    return estimates - estimates @ np.diff([0, *design.quantiles, 1])[:, None]


def _compute_projections(study: Study, design: NullDesign, weights: np.ndarray) -> np.ndarray:
    """Return the weights (K, k, n) that give the coefficients, whatever the outcome is."""
    catalog, table, shuffled = study.catalog, study.table, get_shuffled_columns(study.catalog)
    assert catalog.shuffles
    skies_key = catalog.shuffles.key

    @functools.cache
    def get_sources(*expressions: str) -> set[str]:
        return {
            name
            for expression in expressions
            for name in study.read_expression(read_variable, expression).sources
        }

    cuts = select_shuffled_cuts(catalog, study.settings)
    cuts += [cut for cut in design.cuts if get_sources(cut[0]) & shuffled]
    sources = get_sources(*design.extra_expressions, *(cut[0] for cut in cuts))
    skies = catalog.shuffles.load(bool(sources & shuffled - set(DISTANCE_COLUMNS)))
    rows = skies[0].index.get_indexer(table.index)

    def read_values(expression: str, index: int | None) -> pd.Series:
        """Read an expression on the shuffled sky `index`, or with None on the real sky."""
        names = get_sources(expression) & shuffled
        columns = {} if index is None else {name: skies[index][name].iloc[rows] for name in names}
        return read_variable(catalog, table.assign(**columns), expression).values

    @functools.cache
    def get_block(expression: str, index: int | None) -> ControlBlock:
        """Return a control's terms from the store, so that the rungs of a ladder share them."""
        count = design.galaxy_count / len(design.extra_expressions)
        key = [build_block, skies_key, study.sample_key, (expression, count, index)]
        return get_or_compute(key, lambda: build_block(read_values(expression, index), count)).value

    constant = [
        name for name in design.standard_columns if name not in (*SKY_COLUMNS, *DISTANCE_COLUMNS)
    ]
    constant_controls = build_control_matrix(table, constant, "linear")

    def project_sky(index: int) -> np.ndarray:
        sky = skies[index].iloc[rows]
        sky_weights = weights * sky[design.column].notna().to_numpy()
        for expression, low, high in cuts:
            sky_weights *= read_values(expression, index).between(low, high).to_numpy()
        values, *controls = (
            _scale_distance(sky[name].to_numpy(float), study.settings.scale)
            for name in (
                design.column,
                *(n for n in design.standard_columns if n in DISTANCE_COLUMNS),
            )
        )
        if set(SKY_COLUMNS) <= set(design.standard_columns):
            controls.append(
                np.nan_to_num(normalize_vectors(sky[CARTESIAN_COLUMNS].to_numpy(float)))
            )
        blocks = [
            get_block(text, index if get_sources(text) & shuffled else None)
            for text in design.extra_expressions
        ]
        controls += [constant_controls, *add_interactions(blocks)]
        patches = sky["patch"].to_numpy() if design.has_patches else np.zeros(len(sky), int)
        regressors = (
            _bin_by_quantile(values, sky_weights, design.quantiles) if design.quantiles else values
        )
        return compute_coefficient_weights(regressors, np.hstack(controls), sky_weights, patches)

    return np.array(map_tasks(project_sky, range(len(skies))), dtype=np.float32)


def _scale_distance(distance: np.ndarray, scale: str) -> np.ndarray:
    values = to_log_distance(distance) if scale == "log" else distance
    return np.nan_to_num(values)[:, None]


def _bin_by_quantile(
    values: np.ndarray, weights: np.ndarray, quantiles: Sequence[float]
) -> np.ndarray:
    """Return the indicators (n, k) of the bins between weighted `quantiles` of values (n, 1)."""
    if not weights.any():
        return np.zeros((len(values), len(quantiles) + 1))
    edges = np.quantile(values[:, 0], quantiles, weights=weights, method="inverted_cdf")
    return (np.searchsorted(edges, values) == np.arange(len(edges) + 1)).astype(float)
