"""Split a sample into two groups by one variable, and find the controls that are its proxies."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.controls.matrix import DISTANCE_COLUMNS, FILAMENT_COLUMN
from starmass.catalog import Catalog
from starmass.catalog.columns.variables import Variable, read_variable, to_categorical
from starmass.errors import InputError
from starmass.estimation.controls import MAX_CHECKED_ROWS
from starmass.pipeline.design import list_covariate_choices
from starmass.pipeline.fit import Study
from starmass.pipeline.sample import require_column

MIN_GROUP_MASSES = 10
MAX_RANK_CORRELATION = 0.95
MAX_CHATTERJEE_XI = 0.9  # ξ is 1 for any function, monotone or not


@dataclass(frozen=True, eq=False)
class GroupSplit:
    """The assignment of a sample's galaxies to two groups."""

    name: str  # the column or, for a difference or a condition, its label
    sources: tuple[str, ...]  # the columns that it comes from
    expression: str  # from which `read_variable` reads the groups
    labels: tuple[str, str]  # differences are the first group less the second
    threshold: float | None  # None for a two-valued variable
    rows: np.ndarray  # (m,) rows of the sample
    values: np.ndarray  # (m,) the variable as numbers
    is_first_group: np.ndarray  # (m,) whether each is in the first group


def read_predictor(study: Study, expression: str) -> Variable:
    """Read a variable, and raise `InputError` if it comes from the mass itself."""
    variable = study.read_expression(read_variable, expression)
    study.catalog.predictors([name for name in variable.sources if name in study.table])
    return variable


def split_sample(study: Study, by: str, threshold: float | None = None) -> GroupSplit:
    """Split by a variable's two values, or else at `threshold`, which is the median by default."""
    if by == FILAMENT_COLUMN:
        require_column(study.sample, by)
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"The threshold must be a finite number, not {threshold}.")
    variable = read_predictor(study, by)
    is_column = variable.is_column
    name = variable.sources[0] if is_column else variable.label
    values, levels = _to_numbers(variable), _list_levels(study, variable, name)
    if threshold is not None and (variable.is_text or variable.is_condition):
        reason = "holds text" if variable.is_text else "is a condition"
        raise InputError(f"{name} {reason}, so it takes no threshold.")
    if variable.is_text and len(levels) != 2:
        raise InputError(
            f"{name} holds text, so it needs exactly two values to make two groups. "
            f"It has {len(levels):,} in this sample."
        )
    if len(levels) < 2:
        raise InputError(f"{name} makes no groups: it is empty or constant in this sample.")

    rows = np.flatnonzero(~np.isnan(values))
    values = values[rows]
    if len(levels) == 2 and threshold is None:
        sides = variable.condition_labels or [f"{name} = {level}" for level in levels]
        is_first, labels = values == values.max(), (sides[1], sides[0])
    else:
        if threshold is None:  # the median or, if that is the maximum, the value below it
            threshold = float(min(np.median(values), values[values < values.max()].max()))
        is_first = values <= threshold
        labels = (f"{name} ≤ {threshold:.6g}", f"{name} > {threshold:.6g}")
        if name == FILAMENT_COLUMN:
            labels = (f"near (≤ {threshold:.3g} Mpc)", f"far (> {threshold:.3g} Mpc)")
        if not set(by) & set("<>="):  # a name with such a sign cannot start a condition
            by = f"{by}>{threshold:.17g}"
    for label, members in zip(labels, (is_first, ~is_first), strict=True):
        if (count := np.count_nonzero(~np.isnan(study.y[rows[members]]))) < MIN_GROUP_MASSES:
            raise InputError(
                f"The group {label} has {count} measured masses, and needs {MIN_GROUP_MASSES}."
            )
    return GroupSplit(name, variable.sources, by, labels, threshold, rows, values, is_first)


def list_grouping_columns(catalog: Catalog) -> list[str]:
    """Return the columns that can define groups: distances, two-valued text, other numbers."""
    numeric, role_columns = list_covariate_choices(catalog), dict(catalog.roles).values()
    text = [
        name
        for name, column in catalog.raw.items()
        if name not in catalog.table
        and name not in role_columns
        and to_categorical(column.head(MAX_CHECKED_ROWS)).nunique() <= 2  # rejects ids early
        and to_categorical(column).nunique() == 2
    ]
    distances = [name for name in DISTANCE_COLUMNS if name in numeric]
    return list(dict.fromkeys([*distances, *text, *catalog.covariates, *numeric]))


def find_treatment_proxies(
    study: Study, split: GroupSplit, controls: Mapping[str, Variable]
) -> list[str]:
    """Return the controls that are sources or functions of the split, or determine the group."""
    from scipy.stats import chatterjeexi, spearmanr  # slow to import

    # Ordered by a hash of the ids: ξ would read the ties of a sorted file as dependence.
    ids = study.table["id"].iloc[split.rows]
    hashes = pd.util.hash_pandas_object(ids, index=False).to_numpy()
    subsample = np.argsort(hashes)[:MAX_CHECKED_ROWS]

    def is_proxy(variable: Variable) -> bool:
        control = _to_numbers(variable)[split.rows]
        rows = subsample[~np.isnan(control[subsample])]
        control, values, group = control[rows], split.values[rows], 1.0 * split.is_first_group[rows]
        if not len(rows) or np.ptp(control) == 0:
            return False
        return bool(
            np.ptp(group) == 0  # it is measured in one group only
            or abs(spearmanr(values, control).statistic) > MAX_RANK_CORRELATION
            or chatterjeexi(values, control).statistic > MAX_CHATTERJEE_XI
            or chatterjeexi(control, group).statistic > MAX_CHATTERJEE_XI
        )

    return [name for name in controls if name in split.sources or is_proxy(controls[name])]


def _to_numbers(variable: Variable) -> np.ndarray:
    """Return the values (n,), with text as category codes and NaN where missing."""
    values = variable.values
    return (values.cat.codes.where(values.notna()) if variable.is_text else values).to_numpy(float)


def _list_levels(study: Study, variable: Variable, name: str) -> list[str]:
    """Return the classes, or the lowest three values, spelled as in the file (no and yes)."""
    catalog, values = study.catalog, variable.values
    if variable.is_text:
        return [*values.cat.categories]
    levels = np.unique(values.dropna())[:3]
    if len(levels) == 2 and name in catalog.raw and name not in dict(catalog.roles).values():
        column = catalog.raw[name]
        if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
            return [str(column.loc[row]).strip() for row in (values.idxmin(), values.idxmax())]
    return [f"{level:.12g}" for level in levels]
