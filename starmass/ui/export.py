"""The parts of the Export page."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from starmass.errors import InputError
from starmass.export.charts import build_file_stem
from starmass.export.report import check_report_inputs, render_report_html
from starmass.launch import get_served_settings
from starmass.runtime.limits import get_limits, is_classroom_mode
from starmass.settings import bundle, saved
from starmass.settings.archive import iter_archive_members
from starmass.settings.model import Settings
from starmass.study.predict import predict_masses
from starmass.ui import files, long_tasks, results, state

DOWNLOAD_ICON = ":material/download:"
BINARY_MIME = "application/octet-stream"  # forces a download, so no script runs
MAX_URL_LENGTH = 30_000  # characters; the server rejects much longer URLs


def render_report_download() -> None:
    st.markdown(
        "One HTML file that opens with no network: both answers and any pinned scenarios, with "
        "figures, settings, the data's hash, versions and citations."
    )
    study = state.get_study()
    check_report_inputs(study)
    st.download_button(
        "Download the report",
        partial(render_report_html, study),
        f"{build_file_stem('report', study.catalog.simulated)}.html",
        BINARY_MIME,
        type="primary",
        icon=DOWNLOAD_ICON,
        on_click="ignore",
    )


def render_share_link() -> None:
    base_url = (st.context.url or "").removesuffix("/export")
    url = f"{base_url}/?{urlencode(state.build_query_params())}"
    st.markdown("It restores these settings for anyone who can reach this server.")
    st.code(url, language=None)
    if any(map(files.is_private_path, state.get_settings().files().values())):
        st.caption("A link cannot carry your own file to others. Send the whole analysis instead.")
    elif len(url) > MAX_URL_LENGTH:
        st.caption("These settings are too long for a link. Send the settings file instead.")


def render_saved_analysis() -> None:
    settings = state.get_settings()
    st.markdown(
        "The settings file has your choices and scenarios, and names each input by its content. "
        "The whole analysis adds the inputs. Load either here later, or give it to any command."
    )
    # In classroom mode, visitors may analyse the served files but not download them.
    inputs = _list_input_paths(settings)
    allowed_paths = [p for p in inputs if not is_classroom_mode() or files.is_private_path(str(p))]
    with st.container(horizontal=True):
        options: dict[str, Any] = {"icon": DOWNLOAD_ICON, "on_click": "ignore", "mime": BINARY_MIME}
        build_archive = partial(bundle.build_archive, settings, allowed_paths.__contains__)
        st.download_button("Download the whole analysis", build_archive, "analysis.zip", **options)
        serialize = partial(bundle.serialize_settings, settings)
        st.download_button("Download the settings", serialize, bundle.SETTINGS_FILE_NAME, **options)
    st.file_uploader(
        "Load an analysis: the ZIP file, or a settings file with its inputs",
        key="settings_upload",
        accept_multiple_files=True,
        on_change=_load_uploaded_analysis,
    )


def render_catalog_export() -> None:
    settings = state.get_settings()
    study = state.get_study(learners=settings.learners[:1], rules=settings.rules[:1])
    study.sample.require_masses()
    galaxy_count = len(study.catalog.table)
    st.markdown(
        f"All {galaxy_count:,} galaxies of the catalogue, inside the cuts or not, in log₁₀ M☉. "
        "`lower` to `upper` holds the mean of similar galaxies, and `prediction_lower` to "
        "`prediction_upper` the galaxy's own mass."
    )
    if long_tasks.render_start_button(f"Estimate {galaxy_count:,} galaxies"):
        help_text = (
            "Its own mass becomes `catalog_log_mass`. That mass gets no weight in the estimate."
        )
        with_columns = st.toggle(
            "Add the catalogue's columns", help=help_text, **state.bind_view("predict.with_columns")
        )
        result = results.run_analysis(predict_masses, study)
        results.render_figure_or_table(
            result, name="masses", part="with_columns" if with_columns else ""
        )
        results.render_notes(result)


def _list_input_paths(settings: Settings) -> list[Path]:
    return [path for paths in bundle.list_input_files(settings).values() for path in paths]


def _load_uploaded_analysis() -> None:
    """Store the uploaded input files, and apply the last uploaded settings file."""
    text = None
    try:
        for upload in st.session_state.settings_upload or ():
            for name, content in iter_archive_members(
                upload.name, upload.getvalue(), get_limits().visitor_bytes
            ):
                if name.lower().endswith(".json"):
                    text = content
                else:
                    files.store_file(name, content)
        if text is not None:
            loaded, inputs = saved.parse_settings_file(text)
            served_paths = _list_input_paths(get_served_settings())
            paths = bundle.locate_inputs(
                loaded,
                inputs,
                [*files.list_stored_files(), *served_paths],
                files.collect_in_directory,
            )
            state.update_settings(**vars(loaded.replace_files(paths)))
            st.toast("The analysis is loaded.", icon=":material/check:")
    except InputError as error:
        st.session_state.refusal = str(error)
