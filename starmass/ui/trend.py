"""The widgets that specify the filament test: outcome, controls, mass limit and populations."""

import math

import streamlit as st

from starmass.catalog import Catalog
from starmass.catalog.columns.variables import (
    MASS_KEYWORD,
    append_threshold,
    list_variable_columns,
    split_threshold,
)
from starmass.catalog.schema import ENVIRONMENT_LABELS
from starmass.errors import USER_ERRORS, InputError
from starmass.pipeline.sample import resolve_cut_column
from starmass.study.completeness import completeness_limit
from starmass.ui.state import bind_setting, get_settings, show_validation_error, update_settings

HOLD_LABELS = {
    "environment": "Sky and redshift (default)",
    "clusters": "Clusters",
    "density": "Local density",
    MASS_KEYWORD: "Stellar mass",
    "everything": "Every covariate",
}
ISOLATED_GALAXY_CUT = ("group_members", -math.inf, 1.0)
WIDGET_WIDTH = 230


def render_trend_controls(catalog: Catalog) -> None:
    """Render the widgets for the outcome, controls, mass limit, weights and group members."""
    columns = list_variable_columns(catalog)
    settings = get_settings()
    keywords = [name for name in HOLD_LABELS if name != MASS_KEYWORD or not catalog.mass_error]
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            render_outcome_selector(catalog)
            _render_outcome_threshold(catalog)
            st.multiselect(
                "Hold fixed",
                [
                    *dict.fromkeys(
                        [*keywords, *columns, *(w for w in settings.hold if w != "nothing")]
                    )
                ],
                format_func=lambda name: HOLD_LABELS.get(name) or _get_column_title(catalog, name),
                placeholder="Nothing",
                help="Each is held by a flexible curve. The **default** also holds the distances "
                "to knots and peaks, unless the web was traced on groups. **Clusters**: the "
                "distance to a rich group and the richness of the galaxy's own. "
                "**Local density**: within its 5th and 20th neighbours. "
                "**Stellar mass** is for another outcome, and allows for missing ones.",
                width=2 * WIDGET_WIDTH,
                **bind_setting(
                    "hold",
                    lambda hold: [name for name in hold if name != "nothing"],
                    lambda selected: (
                        selected if "environment" in selected else ["nothing", *selected]
                    ),
                ),
            )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if not catalog.mass_error:
                _render_mass_limit(catalog)
            st.selectbox(
                "Survey weights",
                [*dict.fromkeys([*columns, *filter(None, [settings.weights])])],
                None,
                format_func=lambda name: _get_column_title(catalog, name),
                placeholder="None",
                help="A column that says how many galaxies each one stands for, such as 1/Vmax.",
                width=WIDGET_WIDTH,
                **bind_setting("weights"),
            )
            st.toggle(
                "Leave out group members",
                help="Keeps the galaxies that a friends-of-friends search links to no other.",
                **bind_setting(
                    "cuts",
                    lambda cuts: ISOLATED_GALAXY_CUT in cuts,
                    lambda is_on: (
                        [cut for cut in get_settings().cuts if cut != ISOLATED_GALAXY_CUT]
                        + [ISOLATED_GALAXY_CUT] * is_on
                    ),
                    "_lone",
                ),
            )


def render_population_controls(catalog: Catalog) -> None:
    """Render the widgets for the column that splits the populations, and its bin edges."""
    columns = list_variable_columns(catalog)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        selected = get_settings().populations
        mass_options = _list_mass_options(catalog)
        key = bind_setting("populations", lambda name: name or next(iter(mass_options), None))[
            "key"
        ]
        st.selectbox(
            "Populations by",
            [
                *dict.fromkeys(
                    [*mass_options, *columns, *ENVIRONMENT_LABELS, *filter(None, [selected])]
                )
            ],
            0 if mass_options else None,
            format_func=lambda name: _get_column_title(catalog, name),
            width=WIDGET_WIDTH,
            key=key,
            on_change=lambda: update_settings(populations=st.session_state[key], edges=()),
        )
        st.text_input(
            "Divided at",
            placeholder="Terciles"
            if mass_options and selected in (None, MASS_KEYWORD)
            else "The median, or its classes",
            help="One number or several, such as 9.5, 10.5.",
            width=WIDGET_WIDTH,
            **bind_setting(
                "edges", lambda edges: ", ".join(f"{edge:g}" for edge in edges), _parse_edges
            ),
        )


def _parse_edges(text: str) -> list[float]:
    try:
        return [float(token) for token in text.replace(",", " ").split()]
    except ValueError:
        raise InputError("Write numbers with commas between them, such as 9.5, 10.5.") from None


def _list_mass_options(catalog: Catalog) -> list[str]:
    return [] if catalog.mass_error else [MASS_KEYWORD]


def _get_outcome_name(catalog: Catalog) -> str:
    return split_threshold(catalog, get_settings().outcome or MASS_KEYWORD)[0]


def render_outcome_selector(catalog: Catalog) -> None:
    """Render the outcome selector. For a catalogue with no masses, it starts empty."""
    name = None if catalog.mass_error and not get_settings().outcome else _get_outcome_name(catalog)
    options = [*_list_mass_options(catalog), *list_variable_columns(catalog), *filter(None, [name])]
    st.selectbox(
        "Outcome",
        [*dict.fromkeys(options)],
        None if catalog.mass_error else 0,
        placeholder="Choose a column",
        format_func=lambda option: _get_column_title(catalog, option),
        accept_new_options=True,
        help="What may change near filaments. You may also type a difference of two columns, such "
        "as u-r, or a class, such as MORPH=E.",
        width=WIDGET_WIDTH,
        **bind_setting(
            "outcome", lambda _: name, lambda option: None if option == MASS_KEYWORD else option
        ),
    )


def _render_outcome_threshold(catalog: Catalog) -> None:
    """Render the optional threshold that makes the outcome binary."""
    name = _get_outcome_name(catalog)
    st.number_input(
        "As the share above",
        value=None,
        step=0.1,
        format="%g",
        placeholder="No threshold",
        disabled=bool(catalog.mass_error) and name == MASS_KEYWORD,
        help="Makes the outcome a yes or no: a threshold on a colour gives the red fraction.",
        width=WIDGET_WIDTH * 3 // 4,
        **bind_setting(
            "outcome",
            lambda text: split_threshold(catalog, text or MASS_KEYWORD)[1],
            lambda threshold: (
                None if (text := append_threshold(name, threshold)) == MASS_KEYWORD else text
            ),
            "_threshold",
        ),
    )


def _render_mass_limit(catalog: Catalog) -> None:
    mass = catalog.schema.outcome.name
    mass_cuts = [cut for cut in get_settings().cuts if _is_mass_column(catalog, cut[0])]
    low = max((cut[1] for cut in mass_cuts), default=-math.inf)
    high = min((cut[2] for cut in mass_cuts), default=math.inf)

    def build_cuts(limit: float | None) -> list:
        bounds = (-math.inf if limit is None else limit, high)
        others = [cut for cut in get_settings().cuts if cut not in mass_cuts]
        return others + [(mass, *bounds)] * any(map(math.isfinite, bounds))

    def apply_completeness_limit() -> None:
        try:
            update_settings(cuts=build_cuts(completeness_limit(get_settings()).limit))
        except USER_ERRORS as error:
            show_validation_error(error)

    st.number_input(
        "Lowest mass (log₁₀ M☉)",
        0.0,
        20.0,
        None,
        step=0.1,
        format="%g",
        placeholder="No limit",
        help="A galaxy without a mass counts by its chance of lying above the limit.",
        width=WIDGET_WIDTH,
        **bind_setting("cuts", lambda _: low if 0 <= low <= 20 else None, build_cuts, "_mass"),
    )
    help_text = "Sets the mass above which the sample is complete. The tab Completeness shows why."
    st.button(
        "Propose a limit",
        help=help_text,
        on_click=apply_completeness_limit,
        width=WIDGET_WIDTH * 3 // 4,
    )


def _is_mass_column(catalog: Catalog, name: str) -> bool:
    try:
        return resolve_cut_column(catalog, name) == catalog.schema.outcome.name
    except USER_ERRORS:
        return False


def _get_column_title(catalog: Catalog, name: str) -> str:
    if name == MASS_KEYWORD:
        return HOLD_LABELS[MASS_KEYWORD]
    if name in ENVIRONMENT_LABELS:
        return ENVIRONMENT_LABELS[name].capitalize()
    return catalog.schema[name].title
