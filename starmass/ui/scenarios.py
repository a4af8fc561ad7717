"""Pinning scenarios, and comparing them."""

import itertools
from dataclasses import replace
from typing import Any

import streamlit as st

from starmass.errors import InputError
from starmass.settings.model import (
    MAX_SCENARIO_NAME_LENGTH,
    MAX_SCENARIOS,
    SCENARIO_FIELDS,
    Settings,
)
from starmass.study.scenarios import compare_scenarios, describe_scenario
from starmass.ui import results, state
from starmass.ui.text import escape_markdown

UNPINNED_NAME = "Now, not pinned"
MAX_UNPINNED_GALAXIES = 20_000  # a larger sample is fitted only once it is pinned


def render_pin_button() -> None:
    """Render a button that pins the current settings under the next unused name."""
    help_text = "Keep this as a scenario, to compare with others on the Sample page."
    st.button("Pin", icon=":material/keep:", help=help_text, on_click=_pin_scenario)


def render_scenario_comparison(sample_size: int) -> None:
    """Plot the pinned scenarios, and the current settings if unpinned and the sample is small."""
    settings = state.get_settings()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "Name for the present settings",
            key="scenario_name",
            placeholder=_find_unused_name(settings),
            max_chars=MAX_SCENARIO_NAME_LENGTH,
            width=300,
        )
        st.button(
            "Pin this scenario",
            type="primary",
            icon=":material/keep:",
            help="Keeps the cuts, the features and the method.",
            on_click=lambda: _pin_scenario(what_if=()),
        )
    for index, (name, _) in enumerate(settings.scenarios):
        _render_scenario_row(index, name, settings)

    settings, pinned = replace(settings, what_if=()), dict(settings.scenarios)
    has_capacity = len(pinned) < MAX_SCENARIOS and UNPINNED_NAME not in pinned
    if (
        has_capacity
        and sample_size <= MAX_UNPINNED_GALAXIES
        and settings.as_scenario() not in pinned.values()
    ):
        settings = settings.pin(UNPINNED_NAME)
    if not settings.scenarios:
        return
    result = results.run_analysis(compare_scenarios, settings)
    results.render_figure_or_table(result, name="scenarios")
    if result.galaxy:
        st.caption(f"The masses are those of galaxies like {escape_markdown(result.galaxy)}.")
    results.render_notes(result)


def _render_scenario_row(index: int, name: str, settings: Settings) -> None:
    scenario = settings.scenario(name)
    others = [pair for pair in settings.scenarios if pair[0] != name]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{escape_markdown(name)}**: {escape_markdown(describe_scenario(scenario))}",
            width="stretch",
        )
        st.button(
            "Go back to it",
            key=f"restore_{index}",
            type="tertiary",
            icon=":material/history:",
            on_click=lambda: state.update_settings(
                **{name: getattr(scenario, name) for name in SCENARIO_FIELDS}
            ),
        )
        st.button(
            "Unpin",
            key=f"unpin_{index}",
            type="tertiary",
            icon=":material/keep_off:",
            on_click=lambda: state.update_settings(scenarios=others),
        )


def _find_unused_name(settings: Settings) -> str:
    names = (f"Scenario {number}" for number in itertools.count(1))
    return next(name for name in names if name not in dict(settings.scenarios))


def _pin_scenario(**overrides: Any) -> None:
    settings = replace(state.get_settings(), **overrides)
    name = st.session_state.get("scenario_name", "").strip() or _find_unused_name(settings)
    try:
        state.update_settings(scenarios=settings.pin(name).scenarios)
    except InputError as error:
        state.show_validation_error(error)
    else:
        st.session_state.scenario_name = ""
        st.toast(f"Pinned as {escape_markdown(name)}, on the Sample page.", icon=":material/keep:")
