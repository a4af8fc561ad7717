"""Page headings, links, tabs, notes and errors."""

import runpy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import streamlit as st

from starmass.catalog import Question
from starmass.errors import MissingMassError, get_user_message
from starmass.launch import APP_PATH
from starmass.ui.long_tasks import TaskStoppedError
from starmass.ui.question import render_question
from starmass.ui.state import (
    bind_choice,
    build_query_params,
    get_default_settings,
    get_settings,
    get_undo_history,
    undo_last_change,
    update_settings,
)
from starmass.ui.streamlit_adapter import Container
from starmass.ui.text import format_message

IS_LAYOUT_ACTIVE = ContextVar("is_layout_active", default=False)  # whether app.py runs the page


def start_page(title: str, introduction: str = "") -> None:
    """Start a page. Every page script calls this first."""
    if not IS_LAYOUT_ACTIVE.get():
        # Until a server has once seen the navigation, it runs a deep-linked page without app.py.
        runpy.run_path(str(APP_PATH))
        st.stop()
    st.title(title, anchor=False)
    if introduction:
        st.markdown(introduction)


def render_page_link(page: str | st.Page, label: str, icon: str = "") -> None:
    """Link to `page`, with the settings in the URL so that the link works in a new tab."""
    target = f"pages/{page}.py" if isinstance(page, str) else page
    icon_code = f":material/{icon}:" if icon else None
    st.page_link(target, label=label, icon=icon_code, query_params=build_query_params())


def render_tabs(labels: Iterable[str], name: str) -> tuple[str, Container]:
    """Render tabs bound to the view value `name`. Return the open tab's label and container."""
    names = list(labels)
    binding = bind_choice(name, names)
    label = st.session_state[binding["key"]]
    return label, st.tabs(names, **binding)[names.index(label)]


def render_note_list(notes: Iterable[str]) -> None:
    """Render notes as captions. Each warning is rendered once per page."""
    for note in notes:
        if getattr(note, "severity", "info") == "info":
            st.caption(f":material/info: {format_message(note)}")
        elif _mark_shown(note):
            st.caption(f":orange[:material/warning:] {format_message(note)}")


@contextmanager
def handle_errors(on_error: Callable[[str], object] | None = None) -> Iterator[None]:
    """Catch user errors in the block, and render them as a question or through `on_error`."""
    try:
        yield
    except TaskStoppedError:
        pass
    except MissingMassError as error:
        if _mark_shown("missing mass"):
            render_missing_mass(error)
        else:
            st.caption("This needs stellar masses too.")
    except Question as question:
        if _mark_shown(question.text):
            render_question(question)
    except Exception as error:
        if (message := get_user_message(error)) is None:
            raise
        (on_error or render_error)(message)


def render_missing_mass(error: MissingMassError) -> None:
    """Say that the catalogue has no masses, and link to the jobs that need none."""
    with st.container(border=True):
        st.info(
            "This needs stellar masses, and the catalogue has none. The trend of any other column, "
            "such as a colour or a size, does not need them.",
            icon=":material/info:",
        )
        with st.container(horizontal=True):
            label = "See the trend" if get_settings().outcome else "Choose an outcome"
            render_page_link("filament", label, "arrow_forward")
            render_page_link("data", "Name a column as the mass", "database")
        if isinstance(error, Question):
            render_question(error, "Is one of these columns the stellar mass?")


def render_error(message: object) -> None:
    """Render an error and, once per page, the buttons that undo or reset the settings."""
    st.error(format_message(message), icon=":material/error:")
    if not _mark_shown("recovery buttons"):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if get_undo_history():
            st.button("Undo the last change", icon=":material/undo:", on_click=undo_last_change)
        if (defaults := get_default_settings()) != get_settings():
            callback_args: dict = {"on_click": update_settings, "kwargs": vars(defaults)}
            st.button(
                "Back to the default settings", icon=":material/restart_alt:", **callback_args
            )
        render_page_link("data", "Check the columns", "database")


def render_info(message: object) -> None:
    """Render an expected error, such as a missing column, as information."""
    st.info(format_message(message), icon=":material/info:")


def _mark_shown(key: str) -> bool:
    """Record `key` for this script run, and return whether it is new."""
    shown = st.session_state.setdefault("warned", set())
    is_new = key not in shown
    shown.add(key)
    return is_new
