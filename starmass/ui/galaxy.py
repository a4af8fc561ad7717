"""The galaxy selector, the clickable sky map and the galaxy's card."""

import math
from itertools import batched
from urllib.parse import quote, urlencode

import streamlit as st

from features.controls.matrix import has_positions
from starmass import ui
from starmass.catalog.schema import STANDARD_COLUMNS
from starmass.estimation.galaxy_lookup import resolve_galaxy_id
from starmass.estimation.queries import Galaxy, build_galaxy_query
from starmass.figures.sky import plot_sky_map
from starmass.pipeline.fit import Study
from starmass.result import Result
from starmass.study.matched_galaxies import get_galaxy_properties
from starmass.study.sample import sample_summary
from starmass.ui.streamlit_adapter import Container

SKYSERVER_URL = "https://skyserver.sdss.org/dr18/VisualTools/explore/summary"
ALADIN_URL = "https://aladin.cds.unistra.fr/AladinLite/"
CUTOUT_URL = "https://skyserver.sdss.org/dr18/SkyServerWS/ImgCutout/getjpeg"
FIELD_OF_VIEW = 0.03  # degrees
MIN_CARD_PROPERTIES = 8
NO_MAP_MESSAGE = "This catalogue has no coordinates, so there is no sky map."


def render_galaxy_selector(
    study: Study, input_container: Container, error_container: Container
) -> Galaxy | None:
    """Render the galaxy input. Return the galaxy, or None after rendering the lookup error."""
    galaxy = None
    with error_container, ui.handle_errors():
        galaxy = build_galaxy_query(study)
    with input_container.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        st.text_input(
            "Galaxy id, or RA and Dec",
            placeholder="Empty for the default galaxy",
            help="Any galaxy of the catalogue, even one outside the sample's cuts. A position "
            "such as `194.95 27.98` or `12:59:48 +27:58:48`, finds the nearest within a degree.",
            **ui.bind_setting(
                "galaxy",
                lambda galaxy_id: galaxy.id if galaxy else galaxy_id or "",
                lambda text: resolve_galaxy_id(study.catalog.table, text.strip()) or None,
            ),
        )
        st.button(
            "Random",
            icon=":material/casino:",
            on_click=lambda: ui.update_settings(galaxy=study.table["id"].sample().iloc[0]),
        )
    return galaxy


def build_sky_result(outcome: str) -> Result:
    """Return the sample's columns that a sky map draws."""
    return sample_summary(ui.get_settings(), ["id", "ra", "dec", outcome])


def render_galaxy_map(study: Study, galaxy: Galaxy | None, height: int) -> None:
    """Render the sample on the sky. A click selects a galaxy."""

    def on_click() -> None:
        ids = study.catalog.table["id"]
        for point in st.session_state.sky.selection.points:
            if point.get("customdata") in ids.index:
                ui.update_settings(galaxy=ids[point["customdata"]])

    if not has_positions(study.table):
        st.caption(NO_MAP_MESSAGE)
        return
    figure = plot_sky_map(study.table, galaxy.row if galaxy else None, height)
    result = build_sky_result(study.sample.y.name)
    ui.render_figure_or_table(
        result, figure, "sky", include_table=False, on_select=on_click, selection_mode="points"
    )


def render_galaxy_card(study: Study, galaxy: Galaxy) -> None:
    """Show the galaxy's main properties as the catalogue gives them, with links to the sky."""
    simulated = study.catalog.simulated
    title = f"{'Simulated galaxy' if simulated else 'Galaxy'} {ui.escape_markdown(galaxy.id)}"
    with st.card(title, icon=":material/id_card:"):
        lines = [
            f":gray[{ui.escape_markdown(name)}] &nbsp;{_format_property(value, name)}"
            for name, value in get_card_properties(study, galaxy).items()
        ]
        batches = batched(lines, math.ceil(len(lines) / 3) or 1, strict=False)
        for column, batch in zip(st.columns(3), batches, strict=False):
            column.markdown("  \n".join(batch))
        with st.container(horizontal=True, vertical_alignment="center"):
            for name, url in (links := build_sky_links(study, galaxy)).items():
                st.link_button(name, url, icon=":material/open_in_new:")
                if simulated:
                    st.caption("Aladin shows the real sky at this place, without this galaxy.")
        # Not stored in the URL: opening a shared link must not send a request to another host.
        if "SkyServer" in links and st.toggle("Show its SDSS image, from skyserver.sdss.org"):
            coordinates = links["SkyServer"].partition("?")[2]
            st.image(
                f"{CUTOUT_URL}?{coordinates}&scale=0.3&width=256&height=256", "SDSS, 77″ across"
            )


def get_card_properties(study: Study, galaxy: Galaxy) -> dict[str, float]:
    """Return the galaxy's main properties by title; NaN where the catalogue has none."""
    row, schema = dict(galaxy.row.iloc[0]), study.catalog.schema
    properties = get_galaxy_properties(study).by_name.values()
    values = {
        schema[c].title: row[c] for c in STANDARD_COLUMNS if c in row and c not in ("id", "plate")
    }
    values |= {
        f"{prop.label} (mag)": prop.compute_value(row) for prop in properties if prop.unit == "mag"
    }
    extra_columns = [
        prop.name for prop in properties if not prop.unit and prop.name not in STANDARD_COLUMNS
    ]
    extra_count = max(0, MIN_CARD_PROPERTIES - len(values))
    return values | {schema[name].title: row[name] for name in extra_columns[:extra_count]}


def build_sky_links(study: Study, galaxy: Galaxy) -> dict[str, str]:
    """Return sky viewers' URLs for the galaxy's position. A simulated one gets only Aladin's."""
    ra, dec = galaxy.row.reindex(columns=["ra", "dec"]).iloc[0]
    if math.isnan(ra + dec):
        return {}
    view = {"target": f"{ra % 360:.6f} {dec:+.6f}", "fov": FIELD_OF_VIEW}
    aladin = {"Aladin": f"{ALADIN_URL}?{urlencode(view, quote_via=quote)}"}
    skyserver = {"SkyServer": f"{SKYSERVER_URL}?ra={ra % 360:.6f}&dec={dec:.6f}"}
    return aladin if study.catalog.simulated else skyserver | aladin


def _format_property(value: float, title: str) -> str:
    if math.isnan(value):
        return "none"
    format_spec = ".5f" if title.endswith(("(deg)", "Redshift")) else "#.4g"
    return format(value, format_spec).rstrip(".").replace("-", "−")
