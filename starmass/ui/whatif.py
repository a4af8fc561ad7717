"""The sliders that change a galaxy."""

import math
from collections.abc import Mapping
from contextlib import suppress

import streamlit as st

from features.design.counterfactual import BRIGHTNESS, GalaxyProperty
from starmass.errors import InputError
from starmass.estimation.queries import Galaxy
from starmass.formatting import count_decimal_places
from starmass.pipeline.fit import Study
from starmass.study.matched_galaxies import get_galaxy_properties
from starmass.study.whatif import find_property
from starmass.ui import state
from starmass.ui.text import escape_markdown

SLIDER_MARGIN_FRACTION = 0.15  # of the data's range, added at each end
HELP = {
    BRIGHTNESS: "Every magnitude, flux and signal-to-noise ratio follows, and the errors shrink "
    "as the galaxy brightens. The colours stay. One magnitude is a factor of 2.5 in light.",
    "colour": "The bands on one side of the colour move together, with their fluxes and errors. "
    "The brightness and the other colours stay.",
    "dist_filament": "The distances to knots and modes follow. The galaxy's light stays, so this "
    "shows the direct slope, which is smaller than the total one.",
    "redshift": "The galaxy looks as bright as before, so further away it is more luminous.",
    "other": "Columns that go with this one in the sample follow it, unless they have a slider.",
}


def render_what_if_controls(study: Study, galaxy: Galaxy) -> None:
    """Draw a slider for each main property, and for any other that the visitor adds."""
    row, properties = dict(galaxy.row.iloc[0]), get_galaxy_properties(study)
    usable = {
        name: prop
        for name, prop in properties.by_name.items()
        if not math.isnan(prop.compute_value(row))
    }
    main_properties = sorted(
        (prop for prop in usable.values() if prop.is_main), key=lambda prop: prop.unit != "mag"
    )
    extra_names = [
        name
        for name, prop in usable.items()
        if not prop.is_main and name not in properties.band_columns
    ]
    changes = _get_changes_by_property(study)
    added = [name for name in changes if name in usable and not usable[name].is_main]
    if not added and BRIGHTNESS not in usable:
        added = _find_most_correlated(study, extra_names)
        changes |= dict.fromkeys(added, 0.0)

    slider_properties = [*main_properties, *(usable[name] for name in added)]
    for start in range(0, len(slider_properties), 2):
        for column, prop in zip(
            st.columns(2, gap="medium"), slider_properties[start:], strict=False
        ):
            with column:
                _render_slider(prop, prop.compute_value(row), changes)

    def set_added_columns(names: list[str]) -> dict[str, float]:
        retained = {name: change for name, change in changes.items() if name not in added}
        return retained | {name: changes.get(name, 0.0) for name in names}

    st.multiselect(
        "More columns to change",
        list(dict.fromkeys([*extra_names, *added])),
        placeholder="Choose a column",
        help="A column with a slider takes just that change: leave it at zero to hold it still.",
        **state.bind_setting("what_if", lambda _: added, set_added_columns),
    )


def _get_changes_by_property(study: Study) -> dict[str, float]:
    """Return the changes by canonical property name. The page reports unknown names."""
    changes: dict[str, float] = {}
    for name, change in study.settings.what_if:
        with suppress(InputError):
            name = find_property(study, name).name
        changes[name] = changes.get(name, 0.0) + change
    return changes


def _find_most_correlated(study: Study, names: list[str]) -> list[str]:
    """Return, as a list, the one of `names` with the strongest rank correlation with mass."""
    step = 1 + len(study.y) // 2000
    ranks = study.table[names].iloc[::step].rank()
    return list(ranks.corrwith(study.sample.y.iloc[::step].rank()).abs().nlargest(1).index)


def _render_slider(prop: GalaxyProperty, value: float, changes: Mapping[str, float]) -> None:
    low, high = prop.percentile_range
    if not low < high:
        low, high = prop.low, prop.high
    decimals = count_decimal_places((high - low) / 40, 1)
    margin = SLIDER_MARGIN_FRACTION * (high - low)
    bounds = (
        max(low - margin, 0) if prop.low >= 0 and prop.unit != "mag" else low - margin,
        high + margin,
    )
    current_change = float(changes.get(prop.name, 0.0))
    offsets = [
        current_change,
        0.0,
        *(round(prop.sign * (bound - value), decimals) for bound in bounds),
    ]
    kind = "other" if not prop.is_main else prop.name if prop.name in HELP else "colour"
    labels = {
        BRIGHTNESS: "Brighter by",
        "colour": f"{prop.label} redder by",
        "dist_filament": "Filament further by",
    }
    st.slider(
        escape_markdown(labels.get(kind, f"Change in {prop.name}"))
        + (f" ({prop.unit})" if prop.unit else ""),
        float(min(offsets)),
        float(max(offsets)),
        step=10.0**-decimals,
        format=f"%+.{max(decimals, 0)}f",
        help=f"{escape_markdown(prop.label)} is {value:.4g} for this galaxy. {HELP[kind]}",
        **state.bind_setting(
            "what_if",
            lambda _: current_change,
            lambda change: _set_change(changes, prop, round(change, decimals)),
            key_suffix=f"_{prop.name}",
        ),
    )


def _set_change(
    changes: Mapping[str, float], prop: GalaxyProperty, change: float
) -> dict[str, float]:
    changed = {**changes, prop.name: change}
    if prop.is_main and not change:
        del changed[prop.name]
    return changed
