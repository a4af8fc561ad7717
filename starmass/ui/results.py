"""Running an analysis on a page, and rendering its result with downloads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

from starmass.analysis import get_declaration
from starmass.catalog import serialize_table
from starmass.export import snippets
from starmass.export.charts import SVG_SCRIPT, build_chart_config, build_file_stem
from starmass.export.tables import prepare_export
from starmass.pipeline.source import hash_input_files
from starmass.result import ESTIMATOR_NOTE_CODE, Result
from starmass.ui.display import render_note_list
from starmass.ui.files import allocate_private_path
from starmass.ui.long_tasks import show_progress
from starmass.ui.tables import render_table
from starmass.ui.text import escape_markdown

DOWNLOAD_FORMATS = {
    "csv": ("CSV", "For a spreadsheet. Import the ids as text, or it will round them."),
    "ecsv": ("ECSV", "Astropy's CSV, with types and units in its header."),
    "fits": ("FITS", "A binary table with units, for TOPCAT or Astropy."),
    "tex": ("LaTeX", "A table to print, rounded to its errors."),
}
MAX_LATEX_CELLS = 200_000


def run_analysis(function: Callable[..., Result], *subjects: Any, **options: Any) -> Result:
    """Run an analysis, and show its progress and partial results if it is slow."""
    analysis = get_declaration(function)
    job_settings = [
        getattr(subject, "settings", subject).only(*analysis.setting_names) for subject in subjects
    ]
    job = repr((analysis.name, job_settings, [*map(hash_input_files, job_settings)], options))
    if "checkpoint" in analysis.options:  # per visitor, so that a stopped task can resume
        options["checkpoint"] = allocate_private_path("job.sqlite", directory_key=job)
    with show_progress("Working…", analysis.figure, job):
        return function(*subjects, **options)


def render_figure_or_table(
    result: Result,
    figure: Figure | bool = True,
    name: str = "",
    part: str = "",
    *,
    include_table: bool = True,
    alt: str = "",
    **chart_options: Any,
) -> None:
    """Render a result's figure or, without one, its table, and then the download buttons.

    `figure` is True for the analysis's default figure, False for none, or a replacement. `name`
    must be unique on the page, and names the files. `part` selects one of `result.tables`. Unless
    `include_table`, the table is only a download. `chart_options` go to `st.plotly_chart`.
    """
    name = name or part or (result.call.analysis.name if result.call else "")
    alt = alt or result.sentence or name
    table = result.tables[part] if part else result.table
    stem = build_file_stem(name, result.simulated)
    plot = result.figure() if figure is True else figure or None
    if plot is not None:
        st.plotly_chart(plot, key=name, alt=alt, config=build_chart_config(stem), **chart_options)
    elif include_table:
        render_table(table, result.units, alt)

    with st.container(
        horizontal=True, horizontal_alignment="right", gap="xsmall", key=f"takeaway_{name}"
    ):
        if plot is not None:
            st.html(f"<script>{SVG_SCRIPT}</script>", width="content", unsafe_allow_javascript=True)
            if include_table:  # a fixed size, as a popover is laid out before its table renders
                table_popover = st.popover("Numbers", icon=":material/table:", type="tertiary")
                with table_popover.container(
                    width=650, height=40 + 35 * min(len(table), 7), border=False
                ):
                    render_table(table, result.units, alt, height="stretch")
        download_popover = st.popover("Download", icon=":material/download:", type="tertiary")
        with download_popover, st.container(horizontal=True):
            _render_download_buttons(name, stem, part, result)
            if plot is not None:  # SVG_SCRIPT handles the click, so there is no rerun
                st.button("SVG", key=f"svg_{name}", help="The figure as vectors, at this zoom.")
        if call := result.call:
            with st.popover("Reproduce this", icon=":material/terminal:", type="tertiary"):
                st.markdown("**In a terminal**")
                st.code(snippets.build_shell_command(call, part), language="bash", wrap_lines=True)
                st.markdown("**In Python**")
                st.code(
                    snippets.build_python_script(call, part), language="python", wrap_lines=True
                )
                if file_names := " and ".join(snippets.list_required_files(call)):
                    st.caption(f"Run it in the folder that holds {escape_markdown(file_names)}.")


def render_summary(result: Result) -> None:
    """Render a result's sentence and warnings."""
    st.markdown(escape_markdown(result.sentence))
    render_note_list(note for note in result.notes if note.severity == "warning")


def render_estimator_note(result: Result, prefix: str = "") -> None:
    """Render the note, if any, that the learner or the γ rule has no effect on `result`."""
    render_note_list(prefix + note for note in result.notes if note.code == ESTIMATOR_NOTE_CODE)


def render_result(result: Result, caption: str = "", **options: Any) -> Result:
    """Render a result's sentence, warnings and figure, and then `caption`."""
    render_summary(result)
    render_figure_or_table(result, **options)
    if caption:
        st.caption(caption)
    return result


def render_notes(*results: Result) -> None:
    """Render the warnings of `results`, and their other notes in an expander."""
    notes = dict.fromkeys(note for result in results for note in result.notes)
    render_note_list(note for note in notes if note.severity == "warning")
    with st.expander(
        f"About this sample: {results[0].sample_description}" if results[0].n else "Notes",
        type="compact",
    ):
        render_note_list(
            [note for note in notes if note.severity == "info"] or ["There is nothing to note."]
        )


def _render_download_buttons(name: str, stem: str, part: str, result: Result) -> None:
    """Render a download button for each format. Each file is built lazily, on click."""

    def build_file(file_name: str) -> bytes:
        rows, units, provenance = prepare_export(result, file_name, part)
        return serialize_table(rows, file_name, units, provenance=provenance)

    table = result.tables[part] if part else result.table
    for extension, (label, help_text) in DOWNLOAD_FORMATS.items():
        is_too_large = extension == "tex" and table.size > MAX_LATEX_CELLS
        st.download_button(
            label,
            partial(build_file, f"{stem}.{extension}"),
            f"{stem}.{extension}",
            "application/octet-stream",
            key=f"{extension}_{name}",
            help=f"LaTeX takes {MAX_LATEX_CELLS:,} cells at most." if is_too_large else help_text,
            disabled=is_too_large,
            on_click="ignore",
        )
