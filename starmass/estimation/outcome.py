"""The outcome of a trend, with its units and labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from debias.weights.outcome_fit import MIN_OUTCOMES
from features.controls.matrix import FILAMENT_COLUMN
from starmass.catalog import Catalog
from starmass.catalog.columns.variables import read_variable
from starmass.errors import InputError
from starmass.formatting import (
    HEADLINES,
    MEASURED_HEADLINES,
    VERDICTS,
    format_name_list,
    get_significant_sign,
)
from starmass.settings.model import SLOPE_SCALES

MIN_CLASS_SIZE = 10


@dataclass(frozen=True, eq=False)
class TrendOutcome:
    """The response variable of a trend.

    Attributes
    ----------
    name : str
        As in the middle of a sentence: "mass", "R90" or "the share with u_r > 1.5".
    values : ndarray of shape (n,)
        NaN where missing.
    sources : tuple of str
        The columns that it comes from.
    unit : str
        Of its values, as astropy spells it.
    is_mass, is_fraction : bool
    """

    name: str
    values: np.ndarray
    sources: tuple[str, ...]
    unit: str
    is_mass: bool
    is_fraction: bool

    @property
    def observed_count(self) -> int:
        return int(np.sum(~np.isnan(self.values)))

    @property
    def difference_unit(self) -> str:
        """The unit of a difference: that of dex(solMass) is dex."""
        return self.unit.partition("(")[0] if self.unit.startswith(("dex", "mag")) else self.unit

    @property
    def unit_label(self) -> str:
        return self.unit.replace("dex(solMass)", "log₁₀ M☉")

    @property
    def mean_label(self) -> str:
        """The label of its mean, such as "mean mass"."""
        return self.name if self.is_fraction else f"mean {self.name}"

    @property
    def axis_title(self) -> str:
        label = self.mean_label.removeprefix("the ")
        return f"{label[0].upper()}{label[1:]} ({self.unit_label})".removesuffix(" ()")

    def format_slope_unit(self, scale: str) -> str:
        numerator = (
            f"({self.difference_unit})" if "/" in self.difference_unit else self.difference_unit
        )
        return f"{numerator or 1}/{SLOPE_SCALES[scale][0].partition('/')[2]}"

    def format_slope_unit_label(self, scale: str) -> str:
        return f"{self.difference_unit} {SLOPE_SCALES[scale][1].removeprefix('dex ')}".strip()

    def format_difference(self, number: str) -> str:
        return f"{number} {self.difference_unit}".strip()

    def format_direction(self, sign: float) -> str:
        return (("lighter", "heavier") if self.is_mass else ("lower", "higher"))[int(sign > 0)]

    def format_headline(self, interval: Any, is_excess: bool) -> str:
        """State a slope's verdict. Only an excess over shuffled skies is a claim about the web."""
        sign = get_significant_sign(interval)
        if self.is_mass:
            return (HEADLINES if is_excess else MEASURED_HEADLINES)[sign]
        if not sign:
            return f"No trend with distance is detected in {self.name}"
        prefix = "Nearer to filaments" if is_excess else "As measured near these filaments"
        return f"{prefix}, {self.name} is {self.format_direction(-sign)}"

    def format_verdict(self, interval: Any) -> str:
        sign = get_significant_sign(interval)
        return f"{self.format_direction(-sign)} near filaments" if sign else VERDICTS[0]


def read_outcome(catalog: Catalog, table: pd.DataFrame, expression: str | None) -> TrendOutcome:
    """Read the setting `outcome`. A column of 0 and 1, or of two texts, is a yes/no class.

    It needs 5 values, and a class 10 galaxies on each side.
    """
    mass = catalog.schema.outcome
    variable = read_variable(catalog, table, expression or mass.name)
    if variable.sources == (mass.name,) and variable.is_column:
        return TrendOutcome(
            "mass", variable.values.to_numpy(), variable.sources, mass.unit, True, False
        )
    if FILAMENT_COLUMN in variable.sources:
        raise InputError("The distance to a filament cannot be its own outcome.")
    distinct = variable.values.dropna().drop_duplicates().sort_values().to_list()
    if variable.is_text and len(distinct) > 2:
        raise InputError(
            f"{variable.label} has {len(distinct)} classes: {format_name_list(distinct, 8)}. "
            f"Name one as the outcome, such as {variable.label}={distinct[0]}."
        )
    if not variable.is_condition and distinct and (variable.is_text or distinct == [0, 1]):
        variable = variable.build_equality_condition(distinct[-1])
    values = variable.values.astype(float).to_numpy()
    observed = values[~np.isnan(values)]
    if (
        variable.is_condition
        and min(true_count := int(observed.sum()), len(observed) - true_count) < MIN_CLASS_SIZE
    ):
        raise InputError(
            f"{true_count:,} of {len(observed):,} galaxies have {variable.label}, and a share "
            f"needs {MIN_CLASS_SIZE} on each side. Choose another threshold or class."
        )
    if len(observed) < MIN_OUTCOMES or len(distinct) < 2:
        raise InputError(
            f"{variable.label} has no trend: it is constant or all but empty in this sample."
        )
    name = f"the share with {variable.label}" if variable.is_condition else variable.label
    return TrendOutcome(name, values, variable.sources, variable.unit, False, variable.is_condition)
