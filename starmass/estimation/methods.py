"""Run one query with several methods in parallel, and report each result as it finishes."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from debias import InferenceError, Interval, Note
from debias.comparators import COMPARATORS, Comparator
from debias.weights.propensity import NAMED_LEARNERS
from starmass.jobs import run_tasks
from starmass.pipeline.fit import Study, cache_per_study
from starmass.result import Result, get_interval_fields
from starmass.runtime import progress
from starmass.settings.model import Settings, check_choices

METHOD_LABELS = {
    **{name: learner.label for name, learner in NAMED_LEARNERS.items()},
    **{f"{name}cal": f"{learner.label}, calibrated" for name, learner in NAMED_LEARNERS.items()},
    "min-cv": "Min-CV",
    "1se": "1SE",
    "min-feasible": "Min-feasible",
    "fixed": "Fixed γ",
    "standard": "Debiased",
    "paper": "Paper's recipe",
    "refit": "Lasso refit",
    "dl-jav": "Javanmard–Montanari",
    "dl-vdg": "van de Geer et al.",
    "r-proj": "Ridge projection",
}

MethodOutput = tuple[list[dict[str, Any]], Sequence[Note]]  # one method's rows, and its notes


class MethodSpec(NamedTuple):
    """A recipe with its learner and rule, or a comparator."""

    recipe: str
    learner: str | None = None
    rule: str | None = None

    @property
    def label(self) -> str:
        parts = self[1:] if self.recipe == "standard" else self
        return format_method_codes(" ".join(part for part in parts if isinstance(part, str)))

    def build_row(
        self, question: str, subject: str, unit: str, interval: Interval
    ) -> dict[str, Any]:
        """Return one interval as a row of a result's table."""
        labels = {"question": question, "subject": subject, **self._asdict(), "unit": unit}
        tails = {name: float(getattr(interval, name)) for name in ("p_less", "p_greater", "level")}
        return labels | get_interval_fields(interval) | tails


def format_method_codes(codes: str) -> str:
    """Return, for example, "Random forest, 1SE" for "rf 1se"."""
    return ", ".join(METHOD_LABELS.get(code, code) for code in codes.split())


def get_method_labels(table: pd.DataFrame) -> list[str]:
    return [MethodSpec(*row).label for row in table[[*MethodSpec._fields]].to_numpy()]


def list_methods(settings: Settings, default_comparators: Sequence[str] = ()) -> list[MethodSpec]:
    """Return each chosen learner with each chosen rule, and then the comparators."""
    comparators = default_comparators if settings.comparators is None else settings.comparators
    check_choices("comparator", comparators, COMPARATORS)
    rules = settings.rules if settings.gamma is None else ("fixed",)
    debiased = [MethodSpec("standard", name, rule) for name in settings.learners for rule in rules]
    return [*debiased, *map(MethodSpec, comparators)]


def build_first_method_notes(settings: Settings) -> list[Note]:
    """Return a note if an analysis that takes one method was given several."""
    first, *others = list_methods(settings.only("method"))
    text = f"Only the first learner and rule are used: {first.label}."
    return [Note(text, "first-method")] if others else []


def run_estimators(
    study: Study,
    methods: Sequence[MethodSpec],
    estimate: Callable[..., MethodOutput],
    *arguments: Hashable,
    **numbers: Any,
) -> Result:
    """Return the rows of ``estimate(study, method, *arguments)`` for each method, in order.

    `estimate` receives the study with that method's settings, and its output is cached. A method
    that raises `InferenceError` leaves a note; the error propagates if only comparators remain.
    The result, and each partial one, has these `numbers`.
    """
    outputs: dict[MethodSpec, MethodOutput | InferenceError] = {}

    def run_method(_: None, method: MethodSpec) -> MethodOutput | InferenceError:
        rule = method.rule if method.rule in settings.rules else settings.rules[0]
        method_settings = replace(settings, learners=(method.learner or "lr",), rules=(str(rule),))
        try:
            return _run_cached(
                replace(study, settings=method_settings), estimate, method, arguments
            )
        except InferenceError as error:
            return error

    def build_partial_result() -> Result:
        rows, notes = list[dict](), list[Note]()
        for method in filter(outputs.__contains__, methods):
            if isinstance(output := outputs[method], InferenceError):
                output = (
                    [],
                    [Note(f"No answer from {method.label}. {output}", "refused", "warning")],
                )
            rows, notes = rows + output[0], [*notes, *output[1]]
        return study.build_result(pd.DataFrame(rows), "", notes=notes, **numbers)

    # The rules of one learner wait for the same scores, so different learners go first.
    settings, rules = study.settings, [method.rule for method in methods]
    queue = sorted(methods, key=lambda method: rules.index(method.rule))
    with closing(run_tasks(run_method, None, queue, threads=True)) as finished:
        for method, output in finished:
            outputs[method] = output
            has_output = any(isinstance(output, tuple) for output in outputs.values())
            progress.report_progress(
                len(outputs), len(methods), build_partial_result if has_output else None
            )
    debiased = [outputs[method] for method in methods if method.learner]
    if not any(isinstance(each, tuple) for each in debiased):
        raise InferenceError(str(debiased[0]))
    return build_partial_result()


@cache_per_study
def _run_cached(
    study: Study, estimate: Callable, method: MethodSpec, arguments: tuple
) -> MethodOutput:
    return estimate(study, method, *arguments)


def fit_comparator(study: Study, name: str, hidden_row: int = -1) -> Comparator:
    """Fit a comparator on the galaxies with a mass, less the one in `hidden_row`."""
    if hidden_row < 0 or np.isnan(study.y[hidden_row]):
        return _fit_comparator_cached(study.restrict_settings("source"), name)[0]
    is_hidden = np.arange(len(study.y)) == hidden_row
    return Comparator(name).fit(study.X, np.where(is_hidden, np.nan, study.y))


@cache_per_study
def _fit_comparator_cached(study: Study, name: str) -> tuple[Comparator, np.ndarray]:
    return Comparator(name).fit(study.X, study.y), study.X  # the store counts X as its size
