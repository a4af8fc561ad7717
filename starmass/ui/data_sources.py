"""The Data page's catalogue sources: built-in, upload and SDSS query."""

from pathlib import Path

import streamlit as st

from starmass import ui
from starmass.catalog import read_table, sdss
from starmass.catalog.io.parts import TableQuestion
from starmass.catalog.sources.mock import MAX_ABS_SLOPE
from starmass.errors import InputError
from starmass.published import PUBLISHED_CATALOGS
from starmass.runtime.files import split_source
from starmass.runtime.hashing import hash_file
from starmass.runtime.limits import get_limits
from starmass.runtime.progress import report_progress
from starmass.settings.model import BUILT_IN_CATALOGS
from starmass.ui import files, state
from starmass.ui.display import render_error
from starmass.ui.layout import render_load_button


def render_builtin_catalogs() -> None:
    current = ui.get_settings().catalog
    mock, *published = st.columns(1 + len(PUBLISHED_CATALOGS), border=True)
    with mock:
        st.markdown(
            "**Mock survey** :orange-badge[Simulated]  \n"
            "2,000 made-up galaxies along planted filaments. You know the true answer."
        )
        st.slider(
            "True slope of mass on filament distance (dex/Mpc)",
            -MAX_ABS_SLOPE,
            MAX_ABS_SLOPE,
            step=0.001,
            format="%.3f",
            disabled=current != "demo",
            help="Below zero, galaxies are lighter away from filaments. At zero there is no trend "
            "to find. The galaxies stay where they are.",
            **ui.bind_setting("demo_slope"),
        )
        if current != "demo":
            st.button("Use the mock survey", on_click=ui.switch_catalog, args=("demo",))
    for (source, entry), column in zip(PUBLISHED_CATALOGS.items(), published, strict=True):
        with column:
            st.markdown(
                f"**{entry.title}** :blue-badge[Real]  \n{entry.description} A "
                f"{entry.size / 1e6:.0f} MB download, kept for next time."
            )
            if current == source:
                st.caption(":material/check: In use.")
            else:
                render_load_button(source, f"data_{source}")


def render_catalog_uploader() -> None:
    def open_upload() -> None:
        try:
            if file := st.session_state.catalog_upload:
                path = Path(ui.store_upload(file))
                if readme := st.session_state.get("readme_upload"):
                    paths_by_name = {path.name: path, "ReadMe": Path(ui.store_upload(readme))}
                    path = files.collect_in_directory(paths_by_name) / path.name
                ui.switch_catalog(str(path))
        except InputError as error:
            st.session_state.refusal = str(error)

    st.file_uploader(
        "A table with one galaxy to a row",
        key="catalog_upload",
        on_change=open_upload,
        help="Coordinates and a redshift, or distances to filaments, add the filament test.",
    )
    st.caption(
        "Text, FITS, VOTable, ECSV, Parquet, Excel or HDF5, compressed or not; up to "
        f"{get_limits().rows:,} rows and {get_limits().columns:,} columns. Only you can see "
        "your file, which stays over a reload and is deleted some time after you leave."
    )
    if files.list_stored_files():
        st.button(
            "Delete my files now", icon=":material/delete:", on_click=state.delete_visitor_files
        )
    with st.expander("A fixed-width table from CDS or VizieR?", type="compact"):
        st.file_uploader(
            "Its ReadMe, which names the columns", key="readme_upload", on_change=open_upload
        )


def render_table_selector() -> bool:
    """Render a selector if the file has several tables. Return whether one is determined."""
    source = ui.get_settings().catalog
    path, selected = split_source(source)
    if source in BUILT_IN_CATALOGS or not path.is_file():
        return True
    try:
        tables = {} if selected else ui.get_source_catalog().raw.attrs.get("tables", {})
        is_ambiguous = False
    except InputError:
        tables, is_ambiguous = _list_tables(path, hash_file(path))
    if selected:
        tables = {selected: f"[{selected}]"} | _list_tables(path, hash_file(path))[0]
    if len(tables) > 1:
        st.session_state.table_choice = selected or (None if is_ambiguous else next(iter(tables)))
        st.selectbox(
            f"Table of {ui.escape_markdown(path.name)}",
            list(tables),
            index=None,
            format_func=tables.__getitem__,
            placeholder="Several tables have masses. Which holds your galaxies?",
            key="table_choice",
            on_change=lambda: _select_table(path, st.session_state.table_choice),
        )
    return not is_ambiguous


def _select_table(path: Path, choice: str | None) -> None:
    ui.switch_catalog(f"{path}[{choice}]" if choice else str(path))


@st.cache_data(scope="session", max_entries=8, show_spinner="Looking at the file's tables…")
def _list_tables(path: Path, content_hash: str) -> tuple[dict[str, str], bool]:
    try:
        return read_table(path).attrs.get("tables", {}), False
    except TableQuestion as question:
        return question.choices, True
    except InputError:  # render_current_catalog shows the error
        return {}, False


def render_sdss_query() -> None:
    query = _render_query_controls()
    buttons = st.container(horizontal=True, vertical_alignment="center")
    status = st.container()
    with st.expander("The SQL", expanded=True):
        st.code(str(query.galaxies), language="sql", wrap_lines=True)
    if buttons.button("Count the galaxies", icon=":material/tag:"):
        with (
            status,
            ui.handle_errors(),
            st.spinner("Asking SkyServer, for a minute at most…", show_time=True),
        ):
            st.session_state.counted = (query, sdss.count_galaxies(query))
    counted_query, count = st.session_state.get("counted", (None, 0))
    is_counted = counted_query == query
    label = f"Pull {count:,} galaxies" if is_counted else "Pull"
    is_pressed = buttons.button(
        label, type="primary", icon=":material/download:", disabled=not is_counted
    )
    if is_pressed or st.session_state.pop("pulling", None) == query:
        path = ui.allocate_private_path(f"{query.stem}.parquet", directory_key=query)
        with status, ui.handle_errors(_abort_fetch):
            st.session_state.pulling = query  # an interrupted fetch resumes on the next run
            with ui.show_progress("Pulling galaxies, and the positions to trace on", job=query):
                sdss.fetch(query, path, report_progress)
            ui.switch_catalog(str(path))
            st.session_state.pulled = st.session_state.pop("pulling")
            st.rerun()
    if st.session_state.pop("pulled", None) == query:
        status.success("Pulled. Every page now works on these galaxies.", icon=":material/check:")
        with status:
            ui.render_page_link("overview", "See both answers", "home")
    buttons.caption(
        "An interrupted pull goes on where it stopped." if is_counted else "Count first, then pull."
    )


def _abort_fetch(message: str) -> None:
    del st.session_state.pulling
    render_error(message)


def _render_query_controls() -> sdss.Query:
    redshift_column, catalog_column = st.columns(2)
    with redshift_column:
        help_text = (
            "Both ends are included. A range 0.001 wide holds about 2,000 galaxies at z = 0.4."
        )
        z_range = _render_range("Redshift", (0.0, 7.0), (0.4, 0.405), 0.005, "%.4f", help_text)
    left, right = catalog_column.columns([2, 1])
    masses = left.selectbox(
        "Mass catalogue",
        list(sdss.MASS_CATALOGS),
        format_func=lambda name: sdss.MASS_CATALOGS[name].label,
        help="Whose fits give the masses. Galaxies that it has no mass for are kept.",
        **ui.bind_view("sdss.masses"),
    )
    release = right.selectbox(
        "Release",
        sdss.RELEASES,
        format_func="DR{}".format,
        help="The SDSS data release. The paper used DR16.",
        **ui.bind_view("sdss.release"),
    )
    mass_catalog = sdss.MASS_CATALOGS[masses]
    st.caption(f"{mass_catalog.imf} initial mass function. {mass_catalog.caveat}")
    with st.expander("Sky region and quality"):
        ra, dec = st.columns(2)
        with ra:
            help_text = "From 350 to 10 runs through RA = 0."
            ra_range = _render_range("RA (°)", (0.0, 360.0), (0.0, 360.0), 5.0, "%g", help_text)
        with dec:
            dec_range = _render_range("Dec (°)", (-90.0, 90.0), (-90.0, 90.0), 5.0, "%g", "J2000.")
        secure_only = st.checkbox(
            "Only secure redshifts",
            help="Keeps the spectra with no redshift warning. The paper kept them all.",
            **ui.bind_view("sdss.secure"),
        )
    return sdss.Query(z_range, release, masses, ra_range, dec_range, secure_only)


def _render_range(
    label: str,
    bounds: tuple[float, float],
    default: tuple[float, float],
    step: float,
    number_format: str,
    help_text: str,
) -> tuple[float, float]:
    low, high = (
        column.number_input(
            f"{label} {side}",
            *bounds,
            value=value,
            step=step,
            format=number_format,
            help=help_text,
            **ui.bind_view(f"sdss.{label.split()[0].lower()}_{side}"),
        )
        for column, side, value in zip(st.columns(2), ("from", "to"), default, strict=True)
    )
    return round(low, 8), round(high, 8)
