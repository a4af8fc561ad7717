"""The controls that choose where distances to the cosmic web come from."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from starmass import ui
from starmass.catalog import Catalog
from starmass.errors import InputError
from starmass.pipeline.filaments import (
    SLICE_SETTINGS,
    get_tracer_positions,
    is_box,
    resolve_box_size,
    resolve_geometry,
)
from starmass.pipeline.web import resolve_distance_source
from starmass.settings.model import Settings, expand_field_groups
from starmass.ui.state import show_validation_error
from starmass.ui.streamlit_adapter import Container

SOURCE_LABELS = {
    "catalog": "The catalogue's own",
    "traced": "Traced here",
    "file": "My own filaments",
}
GEOMETRY_LABELS = {"3d": "Three dimensions", "slices": "Slices of redshift"}
TRACER_LABELS = {"groups": "One point for each group", "galaxies": "Every galaxy"}
SHUFFLE_COUNTS = (0, 4, 8, 16, 32, 64, 200)
SHUFFLE_LABELS = {"auto": "Automatic", 0: "None: subtract nothing"}
ROUGH_REDSHIFT_LABELS = {"auto": "Find them, and ask if in doubt", "none": "Use them all"}
FILAMENTS_HELP = (
    "A table of points: ra and dec in degrees, with redshift or with z_low and z_high; or x, y and "
    "z. Or a table of segments, or a DisPerSE skeleton in ASCII (.a.NDskl or .a.segs)."
)
FRAME_LABELS = {
    "auto": "Fit them to the galaxies",
    "Mpc": "Mpc, as given",
    "Mpc/h": "Mpc/h",
    "kpc": "kpc",
    "kpc/h": "kpc/h",
    "disperse": "DisPerSE's default cosmology",
    "unchecked": "As the file is, unchecked",
}
FINGER_LABELS = {"auto": "Decide from the filaments", "keep": "Keep", "compress": "Compress"}
POSITIONS_HELP = (
    "A table of ra, dec and redshift for all galaxies of this region. Without it, the positions "
    "that came with the catalogue serve, or else its own galaxies."
)


def render_web_controls(catalog: Catalog, settings: Settings) -> Settings | None:
    """Return the settings that the widgets specify, or None until a required file is uploaded.

    They are a draft, which the page stores only once distances have been computed from them.
    """
    current = resolve_distance_source(catalog, settings)
    kinds = [
        kind for kind in SOURCE_LABELS if kind != "catalog" or "dist_filament" in catalog.table
    ]
    current_kind = current if current in SOURCE_LABELS else "file"
    kind = st.radio(
        "Source of distances",
        kinds,
        format_func=SOURCE_LABELS.__getitem__,
        horizontal=True,
        key=_init_key("source", catalog, current_kind if current_kind in kinds else kinds[0]),
        help="Every page uses this choice. Tracing finds the ridges of the density of galaxies.",
    )
    if kind == "catalog":
        defaults = {name: getattr(Settings, name) for name in expand_field_groups("web")}
        return settings if current == "catalog" else replace(settings, **defaults)

    if is_box(catalog.table):
        stated_size = resolve_box_size(catalog, replace(settings, box_size=None)).box_size
        box_size = st.number_input(
            "Side of the box, if it is periodic (Mpc)",
            value=None,
            format="%g",
            placeholder=f"{stated_size:.4g}, from the file" if stated_size else "Not periodic",
            width=280,
            key=_init_key("side", catalog, settings.box_size),
            help="Filaments and distances then run through the faces of the box.",
        )
        settings = replace(settings, box_size=box_size)
    options_column, upload_column = st.columns([3, 2], gap="medium")
    row = options_column.container(horizontal=True, vertical_alignment="bottom")
    if kind == "file":
        with upload_column:
            path = _render_upload(
                "Filaments", settings.files().get("distances"), FILAMENTS_HELP, catalog
            )
        if not path:
            return replace(settings, distances="auto") if current_kind == "file" else None
        is_sliced = current_kind == "file" and settings.geometry == "slices"
        is_sliced = not is_box(catalog.table) and row.checkbox(
            "Cut 3-D filaments into slices of redshift", key=_init_key("sliced", catalog, is_sliced)
        )
        width = _render_slice_width(row, catalog, settings) if is_sliced else Settings.slice_width
        overrides: dict = {"geometry": "slices" if is_sliced else "auto", "slice_width": width}
        if path != settings.distances:  # the frame described the previous file
            settings = replace(settings, filament_frame="auto", fingers_of_god="auto")
        with row.popover("More", icon=":material/tune:"):
            settings = _render_frame_controls(catalog, settings)
            settings = _render_rough_redshift_control(catalog, settings)
        if path == settings.distances and not is_sliced and settings.geometry != "slices":
            return settings
        return replace(settings, distances=path, bandwidth=None, **overrides)

    if not is_box(catalog.table):
        with upload_column:
            label = "Denser positions to trace on (optional)"
            path = _render_upload(label, settings.positions, POSITIONS_HELP, catalog)
            settings = replace(settings, positions=path)
    draft = _render_tracing_controls(row, catalog, settings)
    with row.popover("More", icon=":material/tune:"):
        draft = _render_rough_redshift_control(catalog, _render_null_controls(catalog, draft))
    is_traced = resolve_distance_source(catalog, draft) == kind
    return draft if is_traced else replace(draft, distances=kind)


def _render_tracing_controls(row: Container, catalog: Catalog, settings: Settings) -> Settings:
    def get_geometry(draft: Settings) -> str:
        return resolve_geometry(get_tracer_positions(catalog, draft), draft, catalog.cosmology)

    geometry = old_geometry = get_geometry(settings)
    if not is_box(catalog.table):
        geometry = row.radio(
            "Geometry",
            list(GEOMETRY_LABELS),
            format_func=GEOMETRY_LABELS.__getitem__,
            key=_init_key("geometry", catalog, old_geometry),
            help="Three dimensions follow the true distances better, and are chosen at first "
            "wherever the survey is deep and dense enough. Slices suit a thin shell of redshift.",
        )
    if geometry != old_geometry:  # the bandwidth's unit depends on the geometry
        defaults = {name: getattr(Settings, name) for name in ("bandwidth", *SLICE_SETTINGS)}
        settings = replace(settings, geometry=geometry, **defaults)
    if geometry == "slices":
        settings = replace(settings, slice_width=_render_slice_width(row, catalog, settings))
    bandwidth = row.number_input(
        f"Bandwidth ({'deg' if geometry == 'slices' else 'Mpc'})",
        value=None,
        step=0.1,
        format="%g",
        placeholder="Automatic",
        width=170,
        key=_init_key(f"bandwidth_{geometry}", catalog, settings.bandwidth),
        help="How far each galaxy is smeared. Wider gives fewer, smoother filaments. Left empty, "
        "it follows the spacing of the galaxies.",
    )
    draft = replace(settings, bandwidth=bandwidth)
    return draft if get_geometry(draft) == geometry else replace(draft, geometry=geometry)


def _render_null_controls(catalog: Catalog, settings: Settings) -> Settings:
    """Return `settings` with the chosen `tracers` and `shuffles`."""
    tracers = st.selectbox(
        "Trace the web on",
        list(TRACER_LABELS),
        format_func=TRACER_LABELS.__getitem__,
        key=_init_key("tracers", catalog, settings.tracers),
        help="Traced on every galaxy, a rich group raises a ridge of its own, and then lies on it. "
        "With one point for each group, a lone cluster is no filament.",
    )
    current = "auto" if settings.shuffles is None else settings.shuffles
    options: list[str | int] = ["auto", *sorted({*SHUFFLE_COUNTS, settings.shuffles or 0})]
    count = st.selectbox(
        "Shuffled skies",
        options,
        format_func=lambda option: SHUFFLE_LABELS.get(option, str(option)),
        key=_init_key("shuffles", catalog, current),
        help="The filament test subtracts their mean slope. More skies give a slightly narrower "
        "interval, and take longer. Automatic is 16, and fewer for large surveys.",
    )
    return replace(settings, tracers=tracers, shuffles=None if count == "auto" else int(count))


def _render_frame_controls(catalog: Catalog, settings: Settings) -> Settings:
    """Return `settings` with the chosen `filament_frame` and, for a survey, `fingers_of_god`."""
    is_survey = not is_box(catalog.table)
    frames = [frame for frame in FRAME_LABELS if is_survey or frame != "disperse"]
    frame = st.selectbox(
        "Unit and frame of 3-D filaments",
        [*dict.fromkeys([*frames, settings.filament_frame])],
        format_func=lambda option: FRAME_LABELS.get(option, option),
        accept_new_options=True,
        key=_init_key("frame", catalog, settings.filament_frame),
        help="By default, the filaments take the scale at which they lie on the galaxies. You may "
        "also type a unit, a factor to Mpc such as 1.03, or their H0 and Ωm, such as 70,0.3.",
    )
    settings = replace(settings, filament_frame=frame or Settings.filament_frame)
    if not is_survey:
        return settings
    treatment = st.selectbox(
        "Fingers of god",
        list(FINGER_LABELS),
        format_func=FINGER_LABELS.__getitem__,
        key=_init_key("fingers", catalog, settings.fingers_of_god),
        help="Motions stretch each group along the line of sight. Compress them if the filaments "
        "were traced in real space or on groups, and keep them if on the redshifts as observed.",
    )
    return replace(settings, fingers_of_god=treatment)


def _render_rough_redshift_control(catalog: Catalog, settings: Settings) -> Settings:
    """Return `settings` with the chosen `rough_redshifts`. A box has no such control."""
    if is_box(catalog.table):
        return settings
    rule = st.selectbox(
        "Rough redshifts",
        [*dict.fromkeys([*ROUGH_REDSHIFT_LABELS, settings.rough_redshifts])],
        format_func=lambda option: ROUGH_REDSHIFT_LABELS.get(option, f"Leave out {option}"),
        accept_new_options=True,
        key=_init_key("rough_redshifts", catalog, settings.rough_redshifts),
        help="A rough redshift moves a galaxy off its filament, which can fake a trend. Such "
        "galaxies are found from the catalogue's errors and flags, and get no distance. You may "
        "also type a condition that selects them, such as r>19.4.",
    )
    return replace(settings, rough_redshifts=rule or Settings.rough_redshifts)


def _render_slice_width(row: Container, catalog: Catalog, settings: Settings) -> float:
    return row.number_input(
        "Slice thickness (Δz)",
        step=0.005,
        format="%g",
        width=170,
        key=_init_key("width", catalog, settings.slice_width),
        help="0.005 is about 20 Mpc. Thicker slices hold more galaxies, but blend unrelated "
        "structures.",
    )


def render_positions_uploader() -> None:
    """Render an uploader that opens a file of positions as the catalogue, even without masses."""

    def open_upload() -> None:
        if upload := st.session_state.web_alone:
            try:
                ui.switch_catalog(ui.store_upload(upload))
            except InputError as error:
                show_validation_error(error)

    with st.expander("Trace a file of positions alone", type="compact"):
        st.file_uploader(
            "RA, Dec and redshift, or x, y and z in Mpc. No masses are needed.",
            key="web_alone",
            on_change=open_upload,
        )


def _init_key(name: str, catalog: Catalog, value: object) -> str:
    """Return a widget key initialised to `value`. The widget resets whenever `value` changes."""
    key = f"web_{name}_{value}_{catalog.digest}"
    # After st.stop, Streamlit keeps the state of the widgets that were not rendered.
    if st.session_state.get(f"web_{name}_last_key") != key or key not in st.session_state:
        st.session_state.update({key: value, f"web_{name}_last_key": key})
    return key


def _render_upload(
    label: str, current_path: str | None, help_text: str, catalog: Catalog
) -> str | None:
    """Return a new upload's path or, while its checkbox is ticked, `current_path`.

    The uploader resets once its file is in use, so that only the settings identify the file.
    """
    key = f"web_{label}_{current_path}_{catalog.digest}"
    if upload := st.file_uploader(label, key=key, help=help_text):
        return ui.store_upload(upload)
    if current_path and st.checkbox(
        f"Use {ui.escape_markdown(Path(current_path).name)}", True, key=f"{key}_used"
    ):
        return current_path
    return None
