"""Resolve the setting `hold` to the control variables of a slope."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.controls.matrix import (
    DISTANCE_COLUMNS,
    FILAMENT_COLUMN,
    INSTRUMENT_COLUMN,
    compute_partial_residual,
    select_control_columns,
)
from starmass.catalog.columns.variables import Variable, read_variable
from starmass.errors import InputError
from starmass.estimation.outcome import TrendOutcome
from starmass.formatting import format_name_list
from starmass.pipeline.environment import expand_environment_keyword
from starmass.pipeline.fit import Study

HOLD_KEYWORDS = ("environment", "everything", "nothing")
SKY_COLUMNS = ("ra", "dec")
# `build_control_matrix` has a fixed functional form for each of these.
STANDARD_CONTROLS = (*SKY_COLUMNS, "redshift", INSTRUMENT_COLUMN, *DISTANCE_COLUMNS)
HOLD_KEYWORD_LABELS = {
    "density": "local density",
    "clusters": "clusters",
    "everything": "every covariate",
}
MAX_CONTROLS = 300
MAX_R_SQUARED = 0.98  # the fraction of the distance's variance that the controls may explain
MAX_CHECKED_ROWS = 5000  # collinearity checks use a subsample of this size


@dataclass(frozen=True, eq=False)
class ControlSet:
    """What a slope holds fixed.

    Attributes
    ----------
    standard_columns : list of str
        The sky position, the redshift, the instrument and the distances to the web.
    extra_variables : list of Variable
        Every other control.
    includes_mass : bool
        Whether the mass is held while some are missing. Otherwise it is in `extra_variables`.
    labels : list of str
        The controls beyond the default, as a sentence lists them.
    expressions : list of str
        The `read_variable` expression of each of `extra_variables`.
    variables : dict of str to Variable
        Every control in the order given, by its column or, if it is derived, its expression.
    """

    standard_columns: list[str]
    extra_variables: list[Variable]
    includes_mass: bool
    labels: list[str]
    expressions: list[str]
    variables: dict[str, Variable]


def get_default_controls(study: Study) -> list[str]:
    """Return the columns that "environment" stands for.

    Knots and modes are proxies for the rich groups that create ridges. A web traced on one point
    per group needs no such proxy, and holding them would remove most of the test's power.
    """
    excluded = DISTANCE_COLUMNS if study.catalog.tracers == "groups" else ()
    return [name for name in select_control_columns(study.table) if name not in excluded]


def expand_hold_keyword(study: Study, entry: str) -> Sequence[str]:
    """Return the columns that an entry of `hold` stands for."""
    if entry in HOLD_KEYWORDS:
        defaults = get_default_controls(study) * (entry != "nothing")
        return [*defaults, *study.features.spec.covariates] if entry == "everything" else defaults
    if entry == "clusters" and entry not in study.table and not study.table["dist_group"].count():
        raise InputError(
            "No group in this catalogue is rich enough to count as a cluster: it is too sparse. "
            "Hold density in their place, or a column of your own."
        )
    return expand_environment_keyword(study.table, entry)


def read_control_set(
    study: Study, outcome: TrendOutcome, *, allow_filament: bool = False
) -> ControlSet:
    """Read the setting `hold`, which may name 300 columns.

    With `allow_filament`, the distance to a filament may be a control, and is a default one.
    """
    catalog, table, mass = study.catalog, study.table, study.sample.y.name
    extras, variables = dict[str, Variable](), dict[str, Variable]()
    labels, expressions, holds_mass = list[str](), dict[str, str](), False
    standard, defaults = list[str](), [*get_default_controls(study), FILAMENT_COLUMN]
    for entry in study.settings.hold[: MAX_CONTROLS + 2]:
        names = [*expand_hold_keyword(study, entry)]
        if allow_filament and entry in ("environment", "everything") and FILAMENT_COLUMN in table:
            names += [FILAMENT_COLUMN] * bool(table[FILAMENT_COLUMN].count())
        for name in names:
            variable = study.read_expression(read_variable, name)
            if set(variable.sources) <= set(outcome.sources):
                if name != entry:
                    continue
                if len(outcome.sources) == 1:
                    raise InputError(
                        f"The outcome comes from {variable.label}, so that cannot be held fixed. "
                        "Choose another outcome (--outcome), or hold something else."
                    )
            if FILAMENT_COLUMN in variable.sources and not allow_filament:
                raise InputError("With the distance to a filament held fixed, it has no slope.")
            column = variable.sources[0]
            is_column = variable.is_column
            variables[column if is_column else name] = variable
            if is_column and column in STANDARD_CONTROLS:
                standard += [*table.filter(SKY_COLUMNS)] if column in SKY_COLUMNS else [column]
            elif not (study.sample.y.hasnans and any(map(catalog.tells_mass, variable.sources))):
                extras[variable.label], expressions[variable.label] = variable, name
            elif is_column and column == mass:
                holds_mass = True
            else:
                raise InputError(
                    f"{variable.label} comes from the mass, and is unknown where that is missing. "
                    "Hold the mass itself fixed instead: --hold mass."
                )
            if not variable.values.count():
                raise InputError(f"{variable.label} cannot be held fixed: it is empty here.")
            if column not in defaults:
                labels.append(variable.label if name == entry else HOLD_KEYWORD_LABELS[entry])
    if max(len(extras), len(set(study.settings.hold) - set(HOLD_KEYWORDS))) > MAX_CONTROLS:
        raise InputError(f"At most {MAX_CONTROLS} columns can be held fixed.")
    standard, labels = [*dict.fromkeys(standard)], [*dict.fromkeys(labels)]
    return ControlSet(
        standard, [*extras.values()], holds_mass, labels, [*expressions.values()], variables
    )


def check_control_collinearity(
    distance: np.ndarray, variables: Iterable[Variable], blocks: list[np.ndarray]
) -> None:
    """Raise `InputError` if the controls explain over 98% of the variance of `distance` (n,)."""
    valid_rows = np.flatnonzero(~np.isnan(distance))
    rows = valid_rows[np.argsort(distance[valid_rows], kind="stable")][
        :: 1 + len(valid_rows) // MAX_CHECKED_ROWS
    ]
    ranks = pd.Series(distance[rows]).rank().to_numpy()

    def is_collinear(*parts: np.ndarray) -> bool:
        controls = np.hstack([part[rows] for part in parts])
        residual = compute_partial_residual(ranks, controls)
        return residual @ residual < (1 - MAX_R_SQUARED) * ranks.var() * (
            len(rows) - controls.shape[1]
        )

    if blocks and is_collinear(*blocks):
        is_collinear_alone = {
            variable.label: is_collinear(block)
            for variable, block in zip(variables, blocks, strict=False)
        }
        names = [name for name in is_collinear_alone if is_collinear_alone[name]] or [
            *is_collinear_alone
        ]
        raise InputError(
            f"The distance to a filament is all but determined by {format_name_list(names)}, so no "
            "slope is left to measure. "
            f"Stop holding {'it' if len(names) == 1 else 'some of them'} fixed."
        )
