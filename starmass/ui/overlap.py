"""The Overlap tab of the Diagnostics page."""

from starmass import ui
from starmass.study.diagnostics import DiagnosedAnswer
from starmass.study.overlap import measure_overlap


def render_overlap_tab(subject: DiagnosedAnswer) -> None:
    ui.render_result(
        ui.run_analysis(measure_overlap, subject.study),
        "Overlap is judged in all predictors together. The plot shows a few thousand galaxies, in "
        "the predictor that best separates them and the one that best tells the mass.",
    )
