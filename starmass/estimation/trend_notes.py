"""The notes that accompany a trend's result."""

import numpy as np

from debias import Note
from features.controls.matrix import has_redshift_depth
from starmass.estimation.mass_model import lacks_whole_kind
from starmass.estimation.specification import MissingData, TrendEstimator, TrendSpec
from starmass.pipeline.fit import Study
from starmass.pipeline.sample import Sample
from starmass.result import ESTIMATOR_NOTE_CODE

REDSHIFT_FREE_NOTE = Note(
    "The redshift is not held fixed. Far away a survey sees other galaxies and fewer filaments, "
    "which can fake a trend. The default, environment, holds it.",
    "redshift-free",
    "warning",
)
WHOLE_KIND_NOTE = Note(
    "A whole kind of galaxy has no measured mass. Its masses are extrapolated, and the interval "
    "allows for that. The overlap figure shows how much of the answer rests on them.",
    "whole-kind",
    "warning",
)
ESTIMATOR_NOTES = {
    TrendEstimator.LEAST_SQUARES: Note(
        "Nothing that this slope needs is missing, so it is plain least squares: the learner and "
        "the γ rule have no effect.",
        ESTIMATOR_NOTE_CODE,
    ),
    TrendEstimator.AIPW: Note(
        "This slope is by augmented inverse-probability weighting, so the γ rule has no effect.",
        ESTIMATOR_NOTE_CODE,
    ),
}


def build_trend_notes(study: Study, spec: TrendSpec) -> list[Note]:
    sample, y, notes = study.sample, spec.outcome.values, []
    if has_redshift_depth(sample.table) and "redshift" not in spec.controls.standard_columns:
        notes.append(REDSHIFT_FREE_NOTE)
    if (missing_count := int(np.isnan(y).sum())) and MissingData.OUTCOME not in spec.missing:
        text = f"Left out for want of the outcome: {missing_count:,} of {len(y):,} galaxies."
        notes.append(Note(text, "missing-outcomes"))
    elif missing_count and not spec.outcome.is_mass:
        text = (
            f"{missing_count:,} galaxies lack the outcome. They are counted, on the assumption "
            "that the other columns explain which are missing. That fails for upper limits."
        )
        notes.append(Note(text, "missing-outcomes"))
    if MissingData.MASS in spec.missing:
        text = (
            f"Each of the {int(sample.y.isna().sum()):,} galaxies without a mass "
            "enters with a distribution of masses, which the measured ones correct."
        )
        notes.append(Note(text, "mass-distributions"))
        notes += [WHOLE_KIND_NOTE] * lacks_whole_kind(study)
    for variable in spec.controls.extra_variables:
        if count := int(variable.values.isna().sum()):
            text = f"{count:,} galaxies have no {variable.label}, so it is not held fixed"
            is_common = count > len(y) / 10
            notes.append(
                Note(f"{text} among them.", "held-gaps", "warning" if is_common else "info")
            )
    return notes


def format_mass_limits(sample: Sample) -> str:
    low, high = sample.mass_range
    text = f"{low:g} ≤ log M ≤ {high:g}".removeprefix("-inf ≤ ")
    return "" if not sample.has_mass_range else f"log M ≥ {low:g}" if high == np.inf else text
