"""The patterns by which a holdout chooses the masses to hide."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from debias import Note
from features.design.bands import R_BAND, WAVELENGTHS, find_nearest_band
from features.design.counterfactual import BRIGHTNESS
from features.design.quantities import Quantity
from starmass.catalog.columns.observables import COLOUR
from starmass.catalog.columns.roles import normalize_name
from starmass.errors import InputError
from starmass.pipeline.fit import Study
from starmass.study.matched_galaxies import get_galaxy_properties

HIDE_AT_RANDOM, HIDE_LIKE_MISSING = "random", "missing"
# Each kind's quantity, and whether it is the low end of that.
GALAXY_KINDS = {
    "faintest": ("magnitude", False),
    "brightest": ("magnitude", True),
    "bluest": ("colour", True),
    "reddest": ("colour", False),
}
LOG_ODDS_SLOPE = 1.5  # of the log odds of being hidden, per normal score of the chosen column
MIN_MISSING_COUNT = 10


class HidingPattern(NamedTuple):
    """Scores (n,) that rise with the odds of being hidden, and their description.

    They are log odds up to a constant or, if `is_hard`, values to threshold.
    """

    scores: np.ndarray
    label: str
    is_hard: bool = False
    notes: tuple[Note, ...] = ()

    def select_hidden_rows(
        self, ids: pd.Series, rows: np.ndarray, share: float, seed: int
    ) -> np.ndarray:
        """Return the mask that hides exactly `share` of the masked `rows`, whatever their order."""
        scores, noise = self.scores[rows], np.empty(rows.sum())
        rng = np.random.default_rng(seed)
        noise[np.argsort(ids[rows].to_numpy(str))] = rng.logistic(size=len(noise))
        # Ranking the log odds plus logistic noise gives a logistic model. A threshold's noise only
        # breaks ties.
        order = np.lexsort([-noise, -scores]) if self.is_hard else np.argsort(-(scores + noise))
        return np.argsort(order) < round(share * len(order))


def build_hiding_pattern(study: Study, hide: str, low: bool, hard: bool) -> HidingPattern:
    """Return the pattern of the options of `hold_out`."""
    if hide == HIDE_AT_RANDOM:
        return HidingPattern(np.zeros(len(study.y)), "at random")
    if hide == HIDE_LIKE_MISSING:
        if np.isnan(study.y).sum() < MIN_MISSING_COUNT:
            raise InputError(
                f"Under {MIN_MISSING_COUNT} masses are missing here, which shows no pattern to "
                "copy. Hide at random, or by a column."
            )
        scores = study.fit.held_out_propensity().clip(0.01, 0.99)
        return HidingPattern(-logit(scores), "as this catalogue's are missing")
    if hide in GALAXY_KINDS:
        if (quantity := find_kind_quantity(study, hide)) is None:
            raise InputError(
                f"No covariate gives a {GALAXY_KINDS[hide][0]}, so the {hide} galaxies are "
                "unknown. Name a column, with --hard."
            )
        low, hard = GALAXY_KINDS[hide][1], True
    else:
        name = study.catalog.column(hide)
        if name == "id" or study.table[name][study.sample.y.notna()].nunique() < 2:
            raise InputError(
                f"{hide} cannot decide which masses are hidden: it must be a number that varies."
            )
        quantity = Quantity(study.catalog.schema[name].label, (name,))
    values = pd.Series(quantity({c: study.table[c].to_numpy(float) for c in quantity.sources}))
    scores = ndtri((values.rank() - 0.5) / values.count()).to_numpy() * (-1 if low else 1)
    notes = [
        Note(
            f"{name} is no covariate, so these masses are not missing at random given the "
            "features. The check then shows what breaking that assumption does.",
            "not-at-random",
            "warning",
        )
        for name in quantity.sources
        if name not in (*study.features.spec.covariates, *study.features.sources)
    ]
    end = "low" if low else "high"
    label = f"at the {end}est {quantity.name}" if hard else f"mostly at {end} {quantity.name}"
    if hide in GALAXY_KINDS:
        label = f"from the {hide} galaxies, by {quantity.name}"
    scores = LOG_ODDS_SLOPE * np.where(np.isnan(scores), -np.inf if hard else 0, scores)
    return HidingPattern(scores, label, hard, tuple(notes))


def find_kind_quantity(study: Study, kind: str) -> Quantity | None:
    """Return the magnitude or the colour that defines one of `GALAXY_KINDS`, if there is one.

    It is that of the covariates' bands nearest to r, or else a covariate that is named as one.
    """
    properties, covariates = get_galaxy_properties(study).by_name, study.features.spec.covariates
    derived = {name: each.quantity for name, each in properties.items() if each.quantity.essential}
    bands = [band for band in study.catalog.schema.bands if band.column in covariates]
    if GALAXY_KINDS[kind][0] == "magnitude":
        if BRIGHTNESS in derived:
            return derived[BRIGHTNESS]
        if not (bands := [band for band in bands if band.kind in ("magnitude", "flux")]):
            return None
        band = find_nearest_band(bands)
        if band.kind == "flux":  # only the order matters, which no softening changes
            return Quantity(f"mag {band.column}", (band.column,), softening=((band.column, 1.0),))
        return Quantity(band.column, (band.column,))
    if colours := [name for name in derived if name != BRIGHTNESS]:
        offsets = [abs(WAVELENGTHS.get(name.split("-")[-1], np.inf) - R_BAND) for name in colours]
        return derived[colours[np.argmin(offsets)]]
    names = (name for name in covariates if re.fullmatch(COLOUR, normalize_name(name)))
    return next((Quantity(name, (name,)) for name in names), None)
