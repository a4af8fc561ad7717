"""One browser tab's settings. They determine all that is on screen, and the URL mirrors them."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from starmass.catalog import Catalog
from starmass.errors import InputError
from starmass.launch import get_served_settings
from starmass.pipeline.fit import Study, open_study
from starmass.pipeline.source import run_source_stage
from starmass.settings.model import BUILT_IN_CATALOGS, Settings, expand_field_groups
from starmass.settings.saved import from_link, to_link
from starmass.ui.files import is_private_path, list_stored_files
from starmass.ui.streamlit_adapter import is_history_navigation
from starmass.ui.text import escape_markdown
from starmass.ui.visitor import get_visitor

LOADING_MESSAGE = "Preparing the catalogue…"
MAX_UNDO_STEPS = 50
# These survive a switch of catalogue. The others name its columns, galaxies or files.
PORTABLE_FIELDS = expand_field_groups(
    "degree", "knots", "prune", "scale", "fit", "method", "comparators"
)
PORTABLE_VIEW_PREFIXES = ("learn", "lab", "reproduce", "sdss")


def get_settings() -> Settings:
    """Return this tab's settings, initialised from the URL or else from the served settings."""
    if "settings" not in st.session_state:
        st.session_state.settings = get_served_settings()
        _load_query_params()
    return st.session_state.settings


def sync_query_params() -> None:
    """Load the settings from the URL after Back or Forward, and write them back to it."""
    if "settings" in st.session_state and is_history_navigation():
        _load_query_params()
    if build_query_params() != st.query_params.to_dict():
        st.query_params.from_dict(build_query_params())


def build_query_params() -> dict[str, str]:
    return to_link(get_settings(), get_served_settings())


def _load_query_params() -> None:
    try:
        _set_settings(
            from_link(st.query_params.to_dict(), get_served_settings(), list_stored_files())
        )
    except InputError as error:
        st.session_state.refusal = f"{error} Until then, these are other settings."


def update_settings(**changes: Any) -> None:
    """Change the settings. Outside a callback, follow it with `st.rerun()`."""
    current = get_settings()
    if dict(changes.get("roles", current.roles)).get("mass") != dict(current.roles).get("mass"):
        changes.setdefault("mass_scale", None)  # the scale described the previous column
    changed = replace(current, **changes)
    for path in set(changed.files().values()) - set(get_served_settings().files().values()):
        if not is_private_path(path):
            raise InputError("The dashboard reads only the files that you upload or pull.")
    if changed != current:
        st.session_state.history = [*get_undo_history(), current][-MAX_UNDO_STEPS:]
        _set_settings(changed)


def _set_settings(new: Settings) -> None:
    old = st.session_state.settings
    if old.catalog != new.catalog or dict(old.view).keys() - dict(new.view).keys():
        st.session_state.generation = st.session_state.get("generation", 0) + 1
    st.session_state.settings = new
    get_visitor().settings_by_catalog[new.catalog] = new


def get_undo_history() -> list[Settings]:
    return st.session_state.get("history", [])


def undo_last_change() -> None:
    if get_undo_history():
        _set_settings(get_undo_history().pop())


def get_default_settings() -> Settings:
    """Return the default settings, with the current source fields and pinned scenarios."""
    current, served = get_settings(), get_served_settings()
    retained = {name: getattr(current, name) for name in expand_field_groups("source", "scenarios")}
    return replace(served if current.catalog == served.catalog else Settings(), **retained)


def switch_catalog(source: str) -> None:
    """Switch to a built-in, served or private catalogue, and restore its last settings if any."""
    current, served = get_settings(), get_served_settings()
    get_visitor().settings_by_catalog[current.catalog] = current
    carried = {name: getattr(current, name) for name in PORTABLE_FIELDS}
    carried["view"] = [pair for pair in current.view if pair[0].startswith(PORTABLE_VIEW_PREFIXES)]
    initial = replace(served if source == served.catalog else Settings(source), **carried)
    update_settings(**vars(get_visitor().settings_by_catalog.get(source, initial)))


def delete_visitor_files() -> None:
    """Delete this visitor's files, and the stored settings that refer to them."""
    visitor, served = get_visitor(), get_served_settings()
    for source, saved in list(visitor.settings_by_catalog.items()):
        if any(map(is_private_path, saved.files().values())):
            del visitor.settings_by_catalog[source]
    st.session_state.history = []
    _set_settings(visitor.settings_by_catalog.get(served.catalog, served))
    for directory in visitor.directory.iterdir():
        shutil.rmtree(directory)


def bind_setting(
    field: str,
    to_widget: Callable[[Any], Any] = lambda value: value,
    from_widget: Callable[[Any], Any] = lambda value: value,
    key_suffix: str = "",
) -> dict[str, Any]:
    """Bind a widget to a settings field: `st.slider("Knots", 0, 9, **bind_setting("knots"))`.

    Widgets that share a `field` need distinct values of `key_suffix`.
    """
    key = f"setting_{field}{key_suffix}"
    st.session_state[key] = to_widget(getattr(get_settings(), field))
    return _build_binding(key, lambda value: update_settings(**{field: from_widget(value)}))


def bind_view(name: str, *resets: str) -> dict[str, Any]:
    """Bind a widget to the entry `name` of `Settings.view`. A change clears the entries `resets`.

    An analysis's option is named "ANALYSIS.OPTION".
    """
    # The browser keeps a widget's value while its key is unchanged, so a reset needs a new key.
    generation, view = st.session_state.get("generation"), dict(get_settings().view)
    key = f"{name}#{generation}" if generation else name
    if name in view:
        st.session_state[key] = list(view[name]) if isinstance(view[name], tuple) else view[name]
    return _build_binding(key, lambda value: set_view_value(name, value, *resets))


def bind_choice(name: str, options: Sequence[str]) -> dict[str, Any]:
    """Like `bind_view`, but fall back to `options[0]` if the stored value is not an option."""
    binding = bind_view(name)
    if st.session_state.get(binding["key"]) not in options:
        st.session_state[binding["key"]] = options[0]
    return binding


def set_view_value(name: str, value: object, *resets: str) -> None:
    update_settings(view={k: v for k, v in get_settings().view if k not in resets} | {name: value})


def _build_binding(key: str, store: Callable[[Any], None]) -> dict[str, Any]:
    def on_change() -> None:
        try:
            store(st.session_state[key])
        except InputError as error:
            show_validation_error(error)

    return {"key": key, "on_change": on_change}


def show_validation_error(message: object) -> None:
    """Show why a widget's value was rejected, as a toast that is visible at any scroll position."""
    st.toast(escape_markdown(message), icon=":material/warning:", duration="long")


def is_catalog_simulated() -> bool:
    """Return whether the catalogue is the mock survey, or a file saved from it."""
    if get_settings().catalog in BUILT_IN_CATALOGS:
        return get_settings().catalog == "demo"
    try:
        return get_source_catalog().simulated
    except InputError, OSError:  # the page renders the error
        return False


def get_source_catalog() -> Catalog:
    """Return the catalogue from the source stage, before any tracing or cut."""
    with st.spinner(LOADING_MESSAGE):
        return run_source_stage(get_settings()).value


def get_study(analysis: str = "", **changes: Any) -> Study:
    """Open the study with the view options of `analysis`. `changes` are applied but not stored."""
    with st.spinner(LOADING_MESSAGE):
        return open_study(replace(get_settings().seen_by(analysis), **changes))
