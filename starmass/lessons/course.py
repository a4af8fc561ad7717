"""The six lessons in order, with their text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from plotly.graph_objects import Figure

from starmass.analysis import analysis
from starmass.errors import InputError
from starmass.lessons.confidence import compute_confidence_lesson
from starmass.lessons.missingness import compute_missingness_lesson, compute_weights_lesson
from starmass.lessons.shrinkage import GAMMAS, compute_gamma_lesson, compute_lasso_lesson
from starmass.lessons.shuffles import compute_shuffles_lesson
from starmass.result import Result
from starmass.settings.model import check_choices
from starmass.settings.options import Option

MISSING_PERCENTAGES = range(5, 65, 5)


@dataclass(frozen=True)
class LessonStep:
    """One lesson: its text, its slider, and the function that computes its result."""

    title: str
    introduction: str
    control_label: str
    help: str
    values: Sequence[float]  # ascending
    default: float
    compute: Callable[[float], Result]
    conclusion: str
    question: str  # to put to a class before the control is moved
    answer: str


STEPS = {
    "missing": LessonStep(
        title="Missing masses",
        introduction="We made up a survey in which fits of mass fail more often for faint "
        "galaxies, and far from filaments. Real surveys have patterns of their own. Here every "
        "mass is known, so we can see what dropping those galaxies does.",
        control_label="Masses missing (%)",
        help="The same kinds of galaxy are at risk at every setting; only their number changes.",
        values=MISSING_PERCENTAGES,
        default=30,
        compute=compute_missingness_lesson,
        conclusion="In this survey the galaxies that remain are too heavy, most of all in the "
        "voids. So the mean is too high, and the trend too flat.",
        question="Would a survey ten times as large close the gap?",
        answer="No. It would measure the wrong curve more precisely. "
        "The gap comes from which masses are missing, not from how few are left.",
    ),
    "lasso": LessonStep(
        title="The Lasso",
        introduction="Why not predict the missing masses from brightness and colour? With many "
        "features and few galaxies, least squares fits the noise. The Lasso tames it with a "
        "penalty that pulls every coefficient towards zero.",
        control_label="Penalty (times the usual)",
        help="1 is the scaled Lasso's own penalty, σ̂·√(2 ln d / m), for d features and m masses.",
        values=(0.02, 0.05, 0.1, 0.2, 0.5, 1, 1.5, 2, 3, 4),
        default=1,
        compute=compute_lasso_lesson,
        conclusion="The Lasso pulls its predictions towards the measured galaxies' mean, so the "
        "light galaxies come out too heavy. Less penalty brings less bias, down to about a fifth "
        "of the usual. Below that the fit follows the noise, and both errors grow again.",
        question="The Lasso predicts fairly well. Why not put an error bar on it, and stop?",
        answer="An error bar shows scatter, not bias. Centred on a biased estimate, it misses "
        "the truth far more often than it claims.",
    ),
    "weights": LessonStep(
        title="The weights",
        introduction="To remove the bias, weight the measured galaxies until, feature by feature, "
        "they look like the galaxies that we ask about: here, the whole survey. A faint galaxy "
        "with a mass then speaks for the faint ones without.",
        control_label="Masses missing (%)",
        help="As in step 1. The weights use each galaxy's true chance of having a mass; on real "
        "data a learner estimates it.",
        values=MISSING_PERCENTAGES,
        default=30,
        compute=compute_weights_lesson,
        conclusion="No missing mass went into the weights, yet balancing what can be seen brings "
        "the mean mass back too. The debiased estimate applies them to the Lasso's residuals.",
        question="What if the mass itself decided which fits fail?",
        answer="Then no weights could see it. The method assumes that masses are missing at "
        "random, given the features. The Robustness page shows what happens if they are not.",
    ),
    "gamma": LessonStep(
        title="Bias against variance",
        introduction="Perfect balance on every feature needs wild weights, and γ sets how much "
        "imbalance may remain. We estimate one faint galaxy's mean mass in many repeats of a "
        "small survey.",
        control_label="Imbalance allowed, γ/n",
        help="A share of the largest imbalance. At 1 there is no correction: the estimate is the "
        "Lasso's. These weights lack the exact balance that the standard recipe adds.",
        values=GAMMAS,
        default=0.8,
        compute=compute_gamma_lesson,
        conclusion="A large γ leaves the Lasso's bias, and a small γ lets in noise. "
        "On real data, with no truth to look at, cross-validation chooses.",
        question="For an honest interval, should γ lie above or below the least total error?",
        answer="Below. An interval allows for scatter and not for bias, so the bias must be small "
        "beside the scatter. That is why the default rule, 1se, leans towards a smaller γ.",
    ),
    "level": LessonStep(
        title="What 95% means",
        introduction="Repeat the small survey, with the same galaxies and fresh scatter in their "
        "masses. Each repeat gives its own interval for that faint galaxy's mean mass.",
        control_label="Confidence level (%)",
        help="The share of intervals that should hold the truth.",
        values=(50, 60, 68, 80, 90, 95, 99),
        default=95,
        compute=compute_confidence_lesson,
        conclusion="The truth stays put and the intervals move. The level is the method's rate of "
        "success, and a higher rate costs a wider interval.",
        question="A real survey is just one of these lines. Can you tell if it holds the truth?",
        answer="No. Without the dashed line, a miss looks like any other interval. "
        "All that you know is how often the method succeeds.",
    ),
    "shuffles": LessonStep(
        title="Shuffled skies",
        introduction="We made up a box of galaxies in groups. Richer groups hold heavier "
        "galaxies, but a group's place was drawn without regard to its richness, so mass does not "
        "depend on the web. We trace filaments on the galaxies, and measure the slope. Then the "
        "groups change places at random, and we do it all again.",
        control_label="Extra mass in a group ten times as rich (dex)",
        help="At 0 a galaxy's mass has nothing to do with its group. At no setting does it depend "
        "on where the group lies.",
        values=(0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
        default=0.4,
        compute=compute_shuffles_lesson,
        conclusion="A rich group raises a ridge in the density, and then lies on it. So its "
        "heavy galaxies seem to favour filaments. Shuffled skies have the same false trend, and "
        "subtracting theirs removes it. That is why the filament test reports the excess.",
        question="Would the subtraction remove a real trend too?",
        answer="No. If heavy galaxies really favoured filaments, shuffling would carry them away, "
        "so that part of the slope would be on the real sky alone. It would remain in the excess.",
    ),
}


def plot_lesson(result: Result) -> Figure:
    from starmass.figures.lessons import LESSON_PLOTTERS  # slow to import

    return LESSON_PLOTTERS[result.step](result)


@analysis("learn", figure=plot_lesson)
def lesson(
    step: Annotated[str, Option(f"One of {', '.join(STEPS)}.", flag="")],
    value: Annotated[float | None, Option("Where the step's one control stands.", "X")] = None,
) -> Result:
    """Compute one step of the Learn page, on simulated galaxies.

    Parameters
    ----------
    step : {"missing", "lasso", "weights", "gamma", "level", "shuffles"}
    value : float, optional
        The step's control; by default where the page starts it.

    Returns
    -------
    Result
        The table behind the step's figure, with its headline numbers.
    """
    check_choices("lesson", [step], STEPS)
    lesson_step = STEPS[step]
    value = lesson_step.default if value is None else value
    low, high = lesson_step.values[0], lesson_step.values[-1]
    if not low <= value <= high:
        raise InputError(
            f"{lesson_step.control_label} must be from {low:g} to {high:g}, not {value:g}."
        )
    result = lesson_step.compute(value)
    return replace(result, numbers={"step": step, **result.numbers})
