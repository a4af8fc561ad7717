"""One estimate under every learner and rule."""

from dataclasses import replace
from typing import Annotated

from plotly.graph_objects import Figure

from debias import RULES
from debias.weights.propensity import NAMED_LEARNERS
from starmass.analysis import analysis, get_declaration
from starmass.errors import InputError
from starmass.estimation.mass_model import REASON_MESSAGES
from starmass.estimation.methods import METHOD_LABELS
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title, format_slope_subject
from starmass.figures.forest import plot_forest
from starmass.figures.theme import MASS_AXIS_TITLE, escape_plotly_text
from starmass.formatting import format_rounded, get_significant_sign
from starmass.pipeline.fit import Study
from starmass.result import INTERVAL_FIELDS, Result
from starmass.settings.model import check_choices
from starmass.settings.options import Option
from starmass.study.mass import estimate_mass
from starmass.study.slope import estimate_slope

ANALYSES = {"slope": estimate_slope, "mass": estimate_mass}
MAX_ESTIMATE_RANGE = 1.0  # in standard errors


def plot_method_comparison(result: Result) -> Figure:
    """Draw the three rules side by side, for each learner."""
    table = result.table[result.table["question"].isin(ANALYSES)]
    title = escape_plotly_text(result.numbers.get("axis") or table["question"].iloc[0].capitalize())
    labels, series = ([*table[column].map(METHOD_LABELS)] for column in ("learner", "rule"))
    return plot_forest(
        table, title, labels=labels, series=series, order=[METHOD_LABELS[r] for r in RULES]
    )


@analysis(
    "methods",
    setting_names=[*get_declaration(estimate_slope).setting_names, "galaxy"],
    figure=plot_method_comparison,
    printed_columns=["learner", "rule", *INTERVAL_FIELDS, "unit"],
)
def compare_methods(
    study: Study, answer: Annotated[str, Option("What to compare on.", "slope|mass")] = "slope"
) -> Result:
    """Give one answer by every learner under all three rules.

    The choice is said to matter if the estimates range over more than a standard error, or if the
    slopes give different verdicts.

    Parameters
    ----------
    study : Study
    answer : {"slope", "mass"}

    Returns
    -------
    Result
        A row for each of the five learners and each rule. The number `matters` is the verdict, and
        `estimator` names the estimator.
    """
    check_choices("answer", [answer], ANALYSES)
    changes = {"learners": tuple(NAMED_LEARNERS), "rules": RULES, "comparators": (), "gamma": None}
    result = ANALYSES[answer](study.replace_settings(**changes))
    table = result.table[result.table["question"] == answer].reset_index(drop=True)
    if table.empty:  # a galaxy without its photometry has no mean
        raise InputError(" ".join(note for note in result.notes if note.code in REASON_MESSAGES))
    error, (low, high) = table["std_error"].median(), table["estimate"].agg(["min", "max"])
    verdicts_agree = (
        answer == "mass" or len({get_significant_sign(row) for row in table.itertuples()}) == 1
    )
    matters = bool(high - low > MAX_ESTIMATE_RANGE * error or not verdicts_agree)
    range_text = " to ".join(format_rounded(end, error).lstrip("+") for end in (low, high))
    subject, axis = "the galaxy's mass", MASS_AXIS_TITLE
    if answer == "slope":
        trend = Trend(study, kind=study.settings.kind)
        subject, axis = format_slope_subject(trend), format_slope_axis_title(trend)
    sentence = (
        f"The choice of learner and rule {'matters' if matters else 'does not matter'} for "
        f"{subject.removesuffix(',')}. "
        f"The {len(table)} estimates run from {range_text}, which is {(high - low) / error:.1f} "
        f"standard errors{'' if verdicts_agree else ', and their verdicts differ'}."
    )
    numbers = {"matters": matters, "estimator": result.estimator, "axis": axis}
    return replace(result, table=table, sentence=sentence, numbers=numbers, tables={})
