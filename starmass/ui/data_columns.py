"""The Data page's view of the current catalogue: its size, its roles and its columns."""

from pathlib import Path

import pandas as pd
import streamlit as st

from features.formatting import format_truncated_list
from starmass import ui
from starmass.catalog import ROLES, Catalog, Question
from starmass.catalog.columns.masses import MASS_LIMIT_CHOICES
from starmass.catalog.columns.roles import RENAMED_COLUMN_SUFFIX
from starmass.catalog.columns.summary import (
    build_reading_note,
    require_redshift,
    require_spectroscopic_redshift,
)
from starmass.catalog.cosmology import COSMOLOGY_NAMES, parse_cosmology
from starmass.catalog.schema import BOX_COLUMNS
from starmass.errors import InputError
from starmass.pipeline.filaments import find_redshift_exclusions
from starmass.pipeline.source import preview_source, run_source_stage
from starmass.pipeline.web import resolve_distance_source
from starmass.result import Result
from starmass.ui.data_extensions import render_table_extensions
from starmass.ui.question import apply_answer, render_question

Proposal = dict[str, list[str]]

MAX_PREVIEW_ROWS = 100
MASS_SCALE_LABELS = {
    "": "Read from the values",
    "linear": "Linear (M☉)",
    "log10": "log10 M☉",
    "ln": "Natural log",
}
UNIT_EXAMPLES = {"mass": "1e10 Msun/h", "ra": "deg, h or rad", "dec": "deg or rad"}
UNIT_EXAMPLES |= {"redshift": "km/s, for a velocity"}
UNIT_EXAMPLES |= dict.fromkeys(
    ["dist_filament", "dist_knot", "dist_mode", *BOX_COLUMNS], "kpc or Mpc/h"
)
ROLE_HELP = {
    "id": "Kept as text, digit for digit. Without one, galaxies go by their row number.",
    "mass": "Blank cells, and codes such as −9999, count as missing masses.",
    "ra": "In degrees, or as hours:minutes:seconds.",
    "dec": "In degrees, or as degrees:minutes:seconds.",
    "redshift": "Or a velocity in km/s. The filament test needs it, unless you say there is none.",
    "plate": "Galaxies of one plate or tile may share a calibration error.",
    "dist_filament": "In Mpc. Without it, the filaments are traced from the positions.",
    "dist_knot": "In Mpc, to the nearest crossing of filaments.",
    "dist_mode": "In Mpc, to the nearest peak of density.",
} | dict.fromkeys(BOX_COLUMNS, "In a simulation box, in place of RA, Dec and redshift.")


def render_current_catalog() -> None:
    """Describe the catalogue or, if it fails to load, show the error and the role selectors."""
    settings = ui.get_settings()
    try:
        catalog = ui.get_source_catalog()
    except InputError as error:
        st.subheader(ui.escape_markdown(Path(settings.catalog).name), anchor=False)
        with st.spinner("Looking at the columns…"):
            preview, proposal = preview_source(settings, MAX_PREVIEW_ROWS)
        if isinstance(error, Question):
            render_question(error)
        else:
            st.warning(ui.format_message(error), icon=":material/help:")
        render_table_extensions()
        _render_roles(list(preview.columns), proposal)
        _render_preview(preview)
        return

    st.subheader(ui.escape_markdown(catalog.name), anchor=False)
    _check_filament_requirements(catalog)
    _render_catalog_metrics(catalog)
    st.markdown(ui.escape_markdown(build_reading_note(catalog)))
    ui.render_note_list(catalog.notes)
    _render_mass_error(catalog)
    render_table_extensions()
    _render_roles(list(catalog.raw.columns), {r: [c] for r, c in catalog.roles}, catalog)
    with st.expander("How each column is used"):
        usage = Result(
            _build_usage_table(catalog), "Each column, with its use.", simulated=catalog.simulated
        )
        ui.render_figure_or_table(usage, name="columns")
        ui.render_page_link("features", "Choose other covariates", "tune")
    _render_preview(catalog.raw)


def _render_mass_error(catalog: Catalog) -> None:
    """Ask which column is the mass if one could be, or else say what works without it."""
    if isinstance(catalog.mass_error, Question) and "mass" not in catalog.given:
        render_question(catalog.mass_error)
    elif catalog.mass_error:
        st.info(
            "This table has no stellar mass. Join or define one below, or test another outcome on "
            "the Filament test page.",
            icon=":material/info:",
        )


def _check_filament_requirements(catalog: Catalog) -> None:
    """Render the filament test's questions early, if the catalogue has distances or positions."""
    settings = ui.get_settings()
    with ui.handle_errors():
        if "dist_filament" in catalog.table or {"ra", "dec"} <= set(catalog.table):
            require_redshift(catalog)
            if resolve_distance_source(catalog, settings) != "catalog":
                require_spectroscopic_redshift(catalog)
                with st.spinner("Checking the redshifts…"):
                    find_redshift_exclusions(run_source_stage(settings), settings)


def _render_catalog_metrics(catalog: Catalog) -> None:
    table = catalog.table
    is_missing = table[catalog.schema.outcome.name].isna()
    with st.container(horizontal=True):
        st.metric("Galaxies", f"{len(table):,}", border=True)
        if not catalog.mass_error:
            st.metric(
                "Without a mass", f"{is_missing.sum():,} ({is_missing.mean():.0%})", border=True
            )
        st.metric("Default covariates", len(catalog.covariates), border=True)
        if catalog.positions is not None:
            st.metric(
                "Positions to trace on",
                f"{len(catalog.positions):,}",
                border=True,
                help="All the galaxies of the same redshift slices, with or without photometry.",
            )
    with st.container(horizontal=True):
        ui.render_page_link("overview", "See the answers", "home")
        if {"ra", "dec", "redshift"} <= set(table) and "dist_filament" not in table:
            ui.render_page_link("web", "Trace the filaments", "hub")


def _render_roles(columns: list[str], proposal: Proposal, catalog: Catalog | None = None) -> None:
    settings, detected_scale = ui.get_settings(), catalog and catalog.mass_scale
    with st.container(border=True):
        st.markdown("**Column roles**, from metadata, names and values. Correct any that is wrong.")
        visible_roles = {
            r: label for r, label in ROLES.items() if r not in BOX_COLUMNS or "ra" not in proposal
        }
        cells = iter([cell for _ in range(len(visible_roles) // 4 + 1) for cell in st.columns(4)])
        for role, role_label in visible_roles.items():
            candidates = proposal.get(role, [""])
            ambiguous = [*filter(None, candidates)] if len(candidates) > 1 else []
            st.session_state[f"role_{role}"] = None if ambiguous else candidates[0]
            next(cells).selectbox(
                role_label.capitalize(),
                [*ambiguous, "", *(column for column in columns if column not in ambiguous)],
                index=None if ambiguous else 0,
                format_func=lambda column: column or "(none)",
                placeholder=f"{format_truncated_list(ambiguous, 2)}?",
                key=f"role_{role}",
                on_change=_store_widget_value,
                args=("roles", role, f"role_{role}"),
                help=ROLE_HELP[role],
            )
            if role == "mass":
                labels = MASS_SCALE_LABELS.copy()
                if detected_scale and not settings.mass_scale:
                    labels[""] = f"Found: {labels[detected_scale]}"
                next(cells).selectbox(
                    "Scale of the mass",
                    list(MASS_SCALE_LABELS),
                    format_func=labels.__getitem__,
                    help="Whether the column holds masses or their logarithms.",
                    **ui.bind_setting(
                        "mass_scale", lambda scale: scale or "", lambda scale: scale or None
                    ),
                )
        _render_units(
            [role for role in UNIT_EXAMPLES if role in proposal],
            dict(catalog.units if catalog else ()),
        )
        defaults = {"roles": (), "mass_scale": None, "units": (), "limits": None}
        if any(getattr(settings, name) for name in defaults):
            st.button("Back to the proposal", on_click=lambda: ui.update_settings(**defaults))


def _render_units(roles: list[str], current_units: dict[str, str]) -> None:
    settings = ui.get_settings()
    with st.expander("Units, limits and cosmology", key="units"):
        cells = iter([cell for _ in range((len(roles) + 4) // 3) for cell in st.columns(3)])
        for role in roles:
            st.session_state[f"unit_{role}"] = dict(settings.units).get(role, "")
            next(cells).text_input(
                f"Unit of the {ROLES[role]}",
                placeholder=current_units.get(role, ""),
                help=f"Such as {UNIT_EXAMPLES[role]}. It overrules the file's own.",
                key=f"unit_{role}",
                on_change=_store_widget_value,
                args=("units", role, f"unit_{role}"),
            )
        next(cells).selectbox(
            "Masses that are only limits",
            ["", *MASS_LIMIT_CHOICES],
            format_func=lambda choice: MASS_LIMIT_CHOICES.get(choice, "ask").capitalize(),
            help="Such as <9.5. They are not missing at random, so compare both ways.",
            **ui.bind_setting("limits", lambda choice: choice or "", lambda choice: choice or None),
        )
        next(cells).selectbox(
            "Cosmology",
            list(dict.fromkeys([*COSMOLOGY_NAMES, "70,0.3", settings.cosmology])),
            accept_new_options=True,
            help="It gives h, and the distances to traced filaments. Or type H0,Ωm of a flat one.",
            **ui.bind_setting(
                "cosmology", from_widget=lambda name: parse_cosmology(name or "") and name
            ),
        )


def _store_widget_value(setting: str, role: str, key: str) -> None:
    apply_answer(setting, role, (st.session_state[key] or "").strip())


def _build_usage_table(catalog: Catalog) -> pd.DataFrame:
    roles = {column: ROLES[role].capitalize() for role, column in catalog.roles}

    def describe_usage(column: str) -> str:
        renamed = column + RENAMED_COLUMN_SUFFIX
        name = renamed if renamed in catalog.table else column
        if column in roles or name in catalog.covariates:
            return roles.get(column, "Covariate")
        return f"Not used: {catalog.left_out.get(name, 'text or a label')}"

    return pd.DataFrame(
        {"Column": catalog.raw.columns, "Use": map(describe_usage, catalog.raw.columns)}
    )


def _render_preview(raw: pd.DataFrame) -> None:
    rows = raw.head(MAX_PREVIEW_ROWS)
    dtypes = dict.fromkeys(rows.select_dtypes("integer"), "str")  # a browser rounds long integers
    with st.expander(f"The first {len(rows)} rows, as read"):
        st.dataframe(rows.astype(dtypes), hide_index=True, alt="The first rows of the catalogue.")
