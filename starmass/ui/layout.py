"""The layout around every page: navigation, the catalogue selector and error handling."""

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

import streamlit as st

from starmass.catalog import load_catalog
from starmass.errors import InputError
from starmass.launch import get_served_settings
from starmass.pipeline.sample import get_sample_z_range
from starmass.published import PUBLISHED_CATALOGS
from starmass.settings.model import BUILT_IN_CATALOGS
from starmass.ui import display, state, visitor
from starmass.ui.text import SIMULATED_BADGE, format_message

CATALOG_LABELS = {"demo": "Mock survey"} | {
    key: entry.menu_label for key, entry in PUBLISHED_CATALOGS.items()
}
LOAD_BUTTON_LABELS = {key: entry.button_label for key, entry in PUBLISHED_CATALOGS.items()}
PAGES_WITHOUT_CATALOG = ("paper", "learn", "method")
# For a projector: Streamlit's captions are too faint, and its margins take a sixth of 1024 px.
# On a phone a swipe must scroll the page, and not draw on a plot.
STYLE = """<style>
[data-testid="stCaptionContainer"] { opacity: 0.8; }
[data-testid="stHeader"] { left: auto; right: 0; width: 4rem; background: none; }
[data-testid="stStatusWidget"] button { display: none; } /* show_progress has its own */
[data-testid="stMainBlockContainer"] { padding-top: 0.6rem; }
.st-key-steps { border-bottom: 1px solid #8884; padding: 0 2.5rem 0.4rem 0; }
.st-key-steps p { font-weight: 600; }
.st-key-hidden, :has(> .st-key-hidden) { display: none; }
@media (max-width: 1200px) { [data-testid="stMainBlockContainer"] { padding-inline: 2rem; } }
@media (max-width: 640px) {
  [data-testid="stMainBlockContainer"] { padding-inline: 0.8rem; }
  .js-plotly-plot .draglayer *, .js-plotly-plot .gl-container * { pointer-events: none !important; }
  .js-plotly-plot .modebar { display: none; }
}
</style>"""

Steps = Mapping[str, Sequence[st.Page]]


def run_page(page: st.Page, steps: Steps) -> None:
    state.sync_query_params()
    st.session_state.warned = set()
    st.html(STYLE)
    st.container(key="hidden").html(visitor.build_cookie_script(), unsafe_allow_javascript=True)
    header = st.container()  # always present, so that a message does not shift the page
    with header:
        _render_navigation(page, steps)
        if message := st.session_state.pop("refusal", None):
            st.warning(format_message(message), icon=":material/warning:")
    display.IS_LAYOUT_ACTIVE.set(True)

    def render_top_error(error: object) -> None:
        with header:
            display.render_error(error)

    body, all_pages = st.container(), [entry for pages in steps.values() for entry in pages]
    index = [entry.url_path for entry in all_pages].index(page.url_path)
    if next_pages := all_pages[index + 1 :]:
        with st.container(horizontal=True, horizontal_alignment="right"):
            display.render_page_link(next_pages[0], f"Next: {next_pages[0].title}", "arrow_forward")
    with body, display.handle_errors(render_top_error):
        _run_with_view(page)


def _run_with_view(page: st.Page) -> None:
    """Run `page`. Raise InputError if a widget rejects a value from a link or settings file."""
    try:
        page.run()
    except (TypeError, KeyError, ValueError, st.errors.StreamlitAPIException) as error:
        origin = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        if not state.get_settings().view or not origin.is_relative_to(Path(st.__file__).parent):
            raise
        raise InputError("These settings hold a choice that this page does not offer.") from error


def _render_navigation(page: st.Page, steps: Steps) -> None:
    current_step = next(
        pages for pages in steps.values() if page.url_path in (p.url_path for p in pages)
    )
    with st.container(horizontal=True, gap="xsmall", key="steps"):
        for name, pages in steps.items():
            display.render_page_link(page if pages is current_step else pages[0], name)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for entry in current_step if len(current_step) > 1 else ():
            display.render_page_link(entry, entry.title)
        if page.url_path not in PAGES_WITHOUT_CATALOG:
            st.space("stretch")
            _render_catalog_bar()


def render_load_button(source: str, key: str) -> None:
    help_text = "Downloaded once from GitHub, checked, and kept."
    style: dict = {"type": "primary", "icon": ":material/download:", "help": help_text}
    st.button(LOAD_BUTTON_LABELS[source], key=key, on_click=_open_catalog, args=(source,), **style)


def _open_catalog(source: str) -> None:
    """Switch to `source`, unless it is a published catalogue and its download fails."""
    if source in LOAD_BUTTON_LABELS:
        try:
            with st.spinner("Fetching the catalogue…"):
                load_catalog(source)
        except InputError as error:
            st.session_state.refusal = str(error)
            return
    state.switch_catalog(source)


def _render_catalog_bar() -> None:
    settings = state.get_settings()
    recent_sources = (
        get_served_settings().catalog,
        *visitor.get_visitor().settings_by_catalog,
        settings.catalog,
    )
    sources = list(dict.fromkeys([*BUILT_IN_CATALOGS, *recent_sources]))
    files = enumerate(sources[len(BUILT_IN_CATALOGS) :], 1)
    names = CATALOG_LABELS | {path: f"File {n}: {Path(path).name}" for n, path in files}
    if settings.cuts or settings.lasso or settings.z_range not in (None, (-inf, inf)):
        full_z_range = get_sample_z_range(replace(settings, z_range=None)) and (-inf, inf)
        st.button(
            "The sample is cut: use every galaxy",
            type="tertiary",
            icon=":material/filter_alt_off:",
            on_click=lambda: state.update_settings(cuts=(), lasso=(), z_range=full_z_range),
        )
    if state.is_catalog_simulated():
        st.markdown(SIMULATED_BADGE, width="content")
    st.session_state.catalog_choice = settings.catalog
    st.selectbox(
        "Catalogue",
        sources,
        format_func=names.__getitem__,
        key="catalog_choice",
        on_change=lambda: _open_catalog(st.session_state.catalog_choice),
        label_visibility="collapsed",
        icon=":material/database:",
        width=280,
    )
