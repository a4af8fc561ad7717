"""Widgets that several pages share, bound to the visitor's settings."""

from typing import Any

import streamlit as st

from debias import LEARNERS, RULES
from debias.comparators import COMPARATORS
from starmass.errors import InputError
from starmass.estimation.methods import METHOD_LABELS
from starmass.pipeline.fit import Study
from starmass.settings.model import DEMO_TRENDS
from starmass.study.methods import compare_methods
from starmass.ui import results
from starmass.ui.state import bind_setting, bind_view, get_settings, update_settings

CONFIDENCE_LEVELS = (0.68, 0.9, 0.95, 0.99)
METHOD_WIDGETS = {  # field: (label, options, help)
    "learners": (
        "Learner of what is missing",
        LEARNERS,
        "A learner models which galaxies are measured, so that the weights can allow for those "
        "that are not. A **calibrated** one has its probabilities corrected on held-out galaxies.",
    ),
    "rules": (
        "Rule for γ",
        RULES,
        "γ trades bias against variance, and cross-validation picks it. **Min-CV** takes the best "
        "score. **1SE** goes one standard error towards less bias. **Min-feasible** takes the "
        "least bias that the data allow, at the widest interval.",
    ),
    "comparators": (
        "Compare with",
        COMPARATORS,
        "Methods that drop the galaxies with no mass: least squares on the features that the Lasso "
        "keeps, two debiased Lassos, and ridge projection.",
    ),
}


def render_method_controls(default_comparators: tuple[str, ...] = ()) -> None:
    """Render the widgets for the learners, rules and comparators of the mass and the slope."""
    with st.container(horizontal=True, vertical_alignment="bottom", border=True):
        for field, (label, options, help_text) in METHOD_WIDGETS.items():
            binding = bind_setting(
                field,
                lambda names, valid_names=options: [  # type: ignore[misc]
                    name
                    for name in (default_comparators if names is None else names)
                    if name in valid_names
                ],
            )
            widget_args = _build_widget_args(field, label, help_text)
            st.pills(options=options, selection_mode="multi", wrap=True, **widget_args, **binding)
        with st.popover("More", icon=":material/tune:"):
            _render_advanced_controls()


def render_analysis_method_controls(analysis: str) -> None:
    """Render one learner and one rule selector that apply to `analysis` only."""
    with st.container(horizontal=True, vertical_alignment="bottom", border=True):
        for field in ("learners", "rules"):
            label, options, help_text = METHOD_WIDGETS[field]
            default = getattr(get_settings(), field)[0]
            index = options.index(default) if default in options else 0
            help_text += " This choice is for this page alone."
            args = _build_widget_args(field, label, help_text) | bind_view(f"{analysis}.{field}")
            st.selectbox(options=options, index=index, width=290, **args)


def _build_widget_args(field: str, label: str, help_text: str) -> dict[str, Any]:
    is_fixed = field == "rules" and get_settings().gamma is not None
    label = "γ is fixed, under More" if is_fixed else label
    return {
        "label": label,
        "help": help_text,
        "disabled": is_fixed,
        "format_func": METHOD_LABELS.get,
    }


def render_method_comparison(study: Study, answer: str) -> None:
    """Render a toggle that compares `answer` across all learners and rules."""
    help_text = "Fits all five learners, which takes some seconds the first time."
    if st.toggle(
        "Does the choice of learner or rule matter here?",
        help=help_text,
        **bind_view(f"{answer}.all"),
    ):
        result = results.run_analysis(compare_methods, study, answer=answer)
        results.render_summary(result)
        results.render_estimator_note(result)
        results.render_figure_or_table(result)


def render_scale_control() -> None:
    st.segmented_control(
        "Scale of distance",
        ("log", "linear"),
        required=True,
        format_func={"log": "Logarithmic", "linear": "Linear"}.__getitem__,
        help="Real trends fall within a few Mpc and then flatten, which the **logarithmic** scale "
        "follows. On the **linear** one, a few galaxies deep in voids steer the slope.",
        **bind_setting("scale"),
    )


def render_mock_controls() -> None:
    """Render the widgets for the mock survey's planted trend and seed."""
    with st.container(horizontal=True, vertical_alignment="bottom", border=True):
        st.number_input(
            "Slope planted in the mock survey (dex/Mpc)",
            step=0.005,
            format="%g",
            width=300,
            help="The truth that the total slope should recover. Try zero.",
            **bind_setting("demo_slope"),
        )
        st.segmented_control(
            "Its shape",
            DEMO_TRENDS,
            required=True,
            format_func=str.capitalize,
            help="A straight line in Mpc, or a trend that flattens as those of real surveys do.",
            **bind_setting("demo_trend"),
        )
        st.button(
            "New draw",
            icon=":material/casino:",
            help="Draws other galaxies and filaments, with the same trend planted.",
            on_click=lambda: update_settings(demo_seed=get_settings().demo_seed + 1, galaxy=None),
        )


def _validate_gamma(gamma: float | None) -> float | None:
    if gamma is not None and gamma > 1:
        raise InputError(f"γ/n is a share of the largest imbalance, so at most 1, not {gamma:g}.")
    return gamma


def _render_advanced_controls() -> None:
    st.segmented_control(
        "Confidence level",
        sorted({*CONFIDENCE_LEVELS, get_settings().level}),
        format_func=lambda level: f"{100 * level:g}%",
        required=True,
        help="The share of such intervals that should hold the truth.",
        **bind_setting("level"),
    )
    st.number_input(
        "Fixed γ/n",
        step=0.01,
        format="%g",
        value=None,
        placeholder="Chosen by the rules",
        help="The imbalance that the weights may leave, as a share of the largest: from 0 to 1.",
        **bind_setting("gamma", from_widget=_validate_gamma),
    )
    st.number_input(
        "Seed",
        step=1,
        help="Fixes the cross-validation folds and the learners' random starts.",
        **bind_setting("seed"),
    )
