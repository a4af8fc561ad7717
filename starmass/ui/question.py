"""A question about the catalogue, with a button for each answer."""

import streamlit as st

from starmass.catalog import Question
from starmass.catalog.question import PAIR_OPTIONS
from starmass.ui.state import get_settings, update_settings
from starmass.ui.text import escape_markdown, format_message

HINTS_BY_SETTING = {
    "rough_redshifts": "To change your answer later, or to give a condition of your own, open "
    "**More** on the Cosmic web page.",
    "filament_frame": "To give another unit, factor or cosmology, open **More** on the Cosmic web "
    "page.",
}


def render_question(question: Question, text: str = "") -> None:
    """Render `question`, as `text` if that is given. A click stores the answer in the settings."""
    with st.container(border=True):
        st.warning(format_message(text or question.text), icon=":material/help:")
        with st.container(horizontal=True):
            for choice, label in question.choices.items():
                st.button(
                    escape_markdown(label),
                    key=f"answer_{question.setting}_{question.role}_{choice}",
                    on_click=apply_answer,
                    args=(question.setting, question.role, choice),
                )
        if hint := HINTS_BY_SETTING.get(question.setting):
            st.caption(hint)


def apply_answer(setting: str, role: str, choice: str) -> None:
    """Give a role its column or its unit, or set a scalar setting.

    A column loses any other role, and a role's new column does not inherit the old one's unit.
    """
    settings = get_settings()
    units = tuple(pair for pair in settings.units if pair[0] != role)
    if setting not in PAIR_OPTIONS:
        update_settings(**{setting: choice})
    elif setting == "units":
        scale = None if role == "mass" else settings.mass_scale
        update_settings(units=(*units, (role, choice)) if choice else units, mass_scale=scale)
    else:
        other_roles = [(r, c) for r, c in settings.roles if r != role and (not c or c != choice)]
        update_settings(
            roles=(*other_roles, (role, choice)), units=units, covariates=None, galaxy=None, cuts=()
        )
