"""The properties of a galaxy that can be changed, and how its other columns move with them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.controls.matrix import DISTANCE_COLUMNS
from features.design.bands import Band, find_bands
from features.design.feature_map import FeatureSpec
from features.design.quantities import Quantity, build_covariate_quantities

BRIGHTNESS = "brightness"
DEPTH = re.compile(r"redshift|^z$|dist|modulus|vlos|^cz|velocity", re.IGNORECASE)
# These describe the night, the plate or the foreground, whatever the galaxy is like.
OBSERVING_CONDITIONS = re.compile(
    r"^(ext|a_|ebv|sn[12]_)|sky|ivar|flux_?err|airmass|seeing", re.IGNORECASE
)
MAX_ROWS = 5000  # for the regressions between properties
MIN_ROWS = 30
MIN_PARTIAL_CORRELATION = 0.2

Values = dict[str, float]


@dataclass(frozen=True)
class GalaxyProperty:
    """A property that can be changed, with its range in the sample."""

    name: str
    label: str
    unit: str
    quantity: Quantity
    low: float
    high: float
    percentile_range: tuple[float, float]  # the 1st and 99th percentiles
    logarithmic: bool  # positive, and spread over a large factor

    @property
    def sign(self) -> int:
        """Magnitudes fall as brightness rises."""
        return -1 if self.name == BRIGHTNESS and self.unit else 1

    @property
    def is_main(self) -> bool:
        """A main property moves only when it is changed itself."""
        return self.unit == "mag" or self.name in ("dist_filament", "redshift")

    def compute_value(self, galaxy: Mapping[str, float]) -> float:
        return float(self.quantity({c: np.array(galaxy[c]) for c in self.quantity.sources}))

    def to_model_scale(self, values: np.ndarray | float) -> np.ndarray:
        return np.log(np.maximum(values, self.low / 2)) if self.logarithmic else np.asarray(values)

    def apply_step(self, value: float, step: float) -> float:
        """Add `step` on this property's scale, clipped to the sample's range or to `value`."""
        moved = value * np.exp(min(step, 100)) if self.logarithmic else value + step
        return float(np.clip(moved, min(self.low, value), max(self.high, value)))


@dataclass(frozen=True, eq=False)
class PropertyModel:
    """A sample's properties by name, and the data for their regressions."""

    by_name: dict[str, GalaxyProperty]
    band_columns: dict[str, tuple[Band, float | None]]  # each one's band and power of the flux
    scaled: pd.DataFrame  # each on its own scale, clipped to its `percentile_range`

    def apply_changes(self, galaxy: Mapping[str, float], changes: Mapping[str, float]) -> Values:
        """Return the columns after the changes. A property in `changes` depends on no other."""
        updated = dict(galaxy) | self.shift_photometry(galaxy, changes)
        drivers = [prop for prop in self.by_name.values() if prop.is_main or prop.name in changes]
        for prop in drivers:
            if prop.unit != "mag":
                value = galaxy[prop.name] + changes.get(prop.name, 0.0)
                updated[prop.name] = 0.0 if value < 0 <= prop.low else value
        steps = {
            prop.name: float(
                prop.to_model_scale(prop.compute_value(updated))
                - prop.to_model_scale(prop.compute_value(galaxy))
            )
            for prop in drivers
            if changes.get(prop.name)
        }
        for name, prop in self.by_name.items():
            if (
                prop not in drivers
                and name not in self.band_columns
                and not OBSERVING_CONDITIONS.search(name)
            ):
                causes = [driver.name for driver in drivers if _is_driver(driver.name, name)]
                if step := self._predict_step(name, causes, steps):
                    updated[name] = prop.apply_step(galaxy[name], step)
        return updated

    def infer_brightness_change(self, galaxy: Mapping[str, float], changes: Values) -> Values:
        """Return the change of brightness that goes with the first change to a band's column."""
        for column, change in changes.items():
            if change and column in self.band_columns and BRIGHTNESS in self.by_name:
                if self.band_columns[column][1] is None:
                    return {BRIGHTNESS: -change}
                if min(galaxy[column], galaxy[column] + change) > 0:
                    return {BRIGHTNESS: 2.5 * np.log10(1 + change / galaxy[column])}
        return {}

    def shift_photometry(self, galaxy: Mapping[str, float], changes: Mapping[str, float]) -> Values:
        """Shift every band by the brightness, and the bands beyond a colour by that colour."""
        if BRIGHTNESS not in self.by_name or not self.band_columns:
            return {}
        order = list(dict.fromkeys(band.name for band, _ in self.band_columns.values()))
        anchor = order.index(self.band_columns[self.by_name[BRIGHTNESS].quantity.added[0]][0].name)
        shifts = np.full(len(order), -changes.get(BRIGHTNESS, 0.0))
        for name, change in changes.items():
            if self.by_name[name].unit == "mag" and name != BRIGHTNESS:
                blue, red = map(order.index, name.split("-"))
                if red <= anchor:
                    shifts[: blue + 1] += change
                else:
                    shifts[red:] -= change
        updated = {}
        for column, (band, power) in self.band_columns.items():
            value, shift = galaxy[column], shifts[order.index(band.name)].clip(-50, 50)
            if power is None:
                updated[column] = value + shift
            elif value > 0:  # a negative flux is noise, which a brighter galaxy does not deepen
                updated[column] = value * 10 ** (-0.4 * power * shift)
        return updated

    def _predict_step(self, name: str, causes: list[str], steps: Values) -> float:
        """Regress a column on its `causes`, and apply the strong, significant slopes to `steps`."""
        if not steps.keys() & causes:
            return 0.0
        rows = self.scaled[[name, *causes]].dropna().to_numpy()
        if len(rows) < MIN_ROWS + len(causes) or len(np.unique(rows[:, 0])) < 10:
            return 0.0
        std = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
        scores = (rows - rows.mean(axis=0)) / std
        precision = np.linalg.inv(scores.T @ scores / len(rows) + 1e-9 * np.eye(len(std)))
        partial = precision[0, 1:] / np.sqrt(precision[0, 0] * precision.diagonal()[1:])
        slopes = -precision[0, 1:] / precision[0, 0] * std[0] / std[1:]
        slopes[np.abs(partial) < max(MIN_PARTIAL_CORRELATION, 3 / np.sqrt(len(rows)))] = 0
        return float(slopes @ [steps.get(cause, 0.0) for cause in causes])


def _is_driver(driver: str, dependent: str) -> bool:
    """Depth depends only on other depths; web distances are linked only to each other."""
    if driver in DISTANCE_COLUMNS or dependent in DISTANCE_COLUMNS:
        return driver in DISTANCE_COLUMNS and dependent in DISTANCE_COLUMNS
    return bool(DEPTH.search(driver)) or not DEPTH.search(dependent)


def fit_property_model(table: pd.DataFrame, spec: FeatureSpec) -> PropertyModel:
    """Return brightness and colours, if there are several bands, and every other covariate."""
    columns = {name: table[name].to_numpy(dtype=float) for name in (*spec.linear, *spec.covariates)}
    rows = slice(None, None, 1 + len(table) // MAX_ROWS)
    subsample = {name: v[rows] for name, v in columns.items() if not np.isnan(v[rows]).all()}
    properties: dict[str, GalaxyProperty] = {}
    for quantity in build_covariate_quantities(subsample, list(subsample)):
        if quantity.essential or quantity.sources == (quantity.name,):
            values = quantity(columns)
            if np.fmax.reduce(values) > np.fmin.reduce(values):
                prop = _build_property(quantity, values, values[rows])
                properties.setdefault(prop.name, prop)
    scaled = {
        name: prop.to_model_scale(prop.quantity(subsample).clip(*prop.percentile_range))
        for name, prop in properties.items()
    }
    return PropertyModel(
        properties, _find_band_columns(subsample, properties), pd.DataFrame(scaled)
    )


def _build_property(
    quantity: Quantity, values: np.ndarray, subsample: np.ndarray
) -> GalaxyProperty:
    name = quantity.name
    label, unit = name, "Mpc" if name in DISTANCE_COLUMNS else ""
    if quantity.essential:
        name, unit = name.replace(" − ", "-") if " − " in name else BRIGHTNESS, "mag"
    low, high = np.nanmin(values), np.nanmax(values)
    first, last = np.nanpercentile(subsample, [1, 99])
    logarithmic = bool(not unit and low > 0 and last > 5 * first)
    return GalaxyProperty(name, label, unit, quantity, low, high, (first, last), logarithmic)


def _find_band_columns(
    columns: dict[str, np.ndarray], properties: dict[str, GalaxyProperty]
) -> dict[str, tuple[Band, float | None]]:
    """Find the columns that measure one band's light. A magnitude has no power: it shifts."""
    if not any(prop.unit == "mag" for prop in properties.values()):
        return {}
    bands = find_bands(columns)
    magnitudes = {band.name: columns[band.column] for band in bands if band.kind == "magnitude"}
    band_columns: dict[str, tuple[Band, float | None]] = {}
    for band in bands:
        if band.kind in ("magnitude", "flux"):
            band_columns[band.column] = band, 1.0 if band.kind == "flux" else None
        elif band.name in magnitudes and re.fullmatch(r"(.*mag)?err|e|sn(r|median)?", band.family):
            power = _fit_noise_power(columns[band.column], magnitudes[band.name])
            band_columns[band.column] = band, power if band.family.startswith("sn") else -power
    return band_columns


def _fit_noise_power(values: np.ndarray, magnitudes: np.ndarray) -> float:
    """Fit the power of the flux, clipped between ½ (photon noise) and 1 (sky noise)."""
    is_valid = (values > 0) & ~np.isnan(magnitudes)
    if is_valid.sum() < MIN_ROWS or np.ptp(magnitudes[is_valid]) == 0:
        return 1.0
    slope = np.polyfit(magnitudes[is_valid], np.log10(values[is_valid]), 1)[0]
    return float(np.clip(2.5 * abs(slope), 0.5, 1))
