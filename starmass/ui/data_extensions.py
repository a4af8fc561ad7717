"""The Data page's joined tables and defined columns."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from starmass import ui
from starmass.catalog import Question
from starmass.catalog.columns.expressions import FUNCTIONS
from starmass.errors import InputError
from starmass.pipeline.source import run_source_stage
from starmass.settings.model import Settings
from starmass.ui.state import show_validation_error

JOIN_ANSWERS = ("join_on", "join_duplicates", "join_names")
EXPRESSION_HELP = (
    "Columns, numbers, `+ - * / **`, comparisons, `and`, `or`, `not`, and the functions "
    f"{', '.join(FUNCTIONS)}. `mass` is the log stellar mass. Put a name with spaces or signs in "
    "backquotes."
)


def render_table_extensions() -> None:
    """Render the controls that add columns. They work while the catalogue does not load, too."""
    settings = ui.get_settings()
    join_column, definition_column = st.columns(2)
    with join_column.expander("Join another table", bool(settings.joins), key="joins"):
        _render_joins(settings)
    with definition_column.expander("Define a column", bool(settings.definitions), key="defined"):
        _render_definitions(settings)


def _render_joins(settings: Settings) -> None:
    # A new key empties the uploader, whose file is listed below once it is joined.
    key = f"join_upload_{st.session_state.get('join_count', 0)}"

    def add_join() -> None:
        st.session_state.join_count = st.session_state.get("join_count", 0) + 1
        try:
            paths = [*map(ui.store_upload, st.session_state[key])]
            ui.update_settings(joins=[*dict.fromkeys([*ui.get_settings().joins, *paths])])
        except InputError as error:
            show_validation_error(str(error))

    st.file_uploader(
        "Tables of the same galaxies",
        accept_multiple_files=True,
        key=key,
        on_change=add_join,
        help="Rows are paired by a shared id, or else on the sky. Every galaxy is kept.",
    )
    for index, path in enumerate(settings.joins):
        _render_item(Path(path).name, "joins", index)
    if not settings.joins:
        return
    left, right = st.columns(2)
    left.text_input(
        "Pair rows by",
        placeholder="A shared id, or else the sky",
        help="`sky`; a column of both tables; or `OURS=THEIRS` for ids with different names.",
        **ui.bind_setting(
            "join_on", lambda on: "" if on == "auto" else on, lambda on: on.strip() or "auto"
        ),
    )
    right.number_input(
        "Radius on the sky (arcsec)", 0.01, 3600.0, step=0.5, **ui.bind_setting("join_radius")
    )
    if settings.join_duplicates or settings.join_names:
        st.button(
            "Ask again about duplicates and names",
            on_click=lambda: ui.update_settings(join_duplicates=None, join_names=None),
        )


def _render_definitions(settings: Settings) -> None:
    with st.form("definition", border=False):
        left, right = st.columns([1, 2])
        left.text_input("Name", placeholder="M_r", key="definition_name")
        right.text_input(
            "Expression",
            placeholder="r - distmod(redshift)",
            help=EXPRESSION_HELP,
            key="definition_text",
        )
        st.form_submit_button("Add the column", icon=":material/add:", on_click=_add_definition)
    if error := st.session_state.pop("definition_error", ""):
        st.error(ui.format_message(error), icon=":material/error:")
    for index, (name, text) in enumerate(settings.definitions):
        _render_item(f"{name} = {text}", "definitions", index)


def _add_definition() -> None:
    """Store the form's definition, in place of one of that name, unless it cannot be computed."""
    state, settings = st.session_state, ui.get_settings()
    definitions = dict(settings.definitions) | {
        state.definition_name.strip(): state.definition_text
    }
    try:
        run_source_stage(replace(settings, definitions=(*definitions.items(),)))
    except Question:
        pass  # the page asks it
    except InputError as error:
        state.definition_error = str(error)
        return
    ui.update_settings(definitions=definitions)
    state.definition_name = state.definition_text = ""


def _render_item(label: str, field: str, index: int) -> None:
    def remove_item() -> None:
        items = getattr(ui.get_settings(), field)
        changes: dict[str, Any] = {field: items[:index] + items[index + 1 :]}
        if field == "joins" and not changes[field]:
            changes |= {name: getattr(Settings, name) for name in JOIN_ANSWERS}
        ui.update_settings(**changes)

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(ui.escape_markdown(label), width="stretch")
        st.button(
            "Remove",
            key=f"remove_{field}_{index}",
            type="tertiary",
            icon=":material/close:",
            on_click=remove_item,
        )
