"""Progress display for long tasks, with Stop and resume buttons."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import streamlit as st

from starmass.runtime.progress import PartialResultFactory, use_progress_listener
from starmass.settings.model import STUDY_GROUPS
from starmass.ui.state import get_settings

REDRAW_INTERVAL_SECONDS = 0.4


class TaskStoppedError(Exception):
    """The visitor stopped the task, so the code that needs its result is skipped."""


@contextmanager
def show_progress(label: str, plot: Callable | None = None, job: Hashable = None) -> Iterator[None]:
    """Show the progress of the block, and the partial results through `plot`.

    `job` identifies the task, and defaults to `label` and the settings.
    """
    job = job or (label, get_settings())
    if (stopped := st.session_state.get("stopped")) and stopped["job"] == job:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"Stopped at {stopped['done']:,} of {stopped['total']:,}.", width="content")
            st.button("Go on", icon=":material/play_arrow:", on_click=_set_stopped, args=(None,))
        _render_partial(plot, stopped["partial_result"], "stopped")
        raise TaskStoppedError
    button_slot, progress_slot = st.empty(), st.empty()
    next_redraw = time.monotonic() + REDRAW_INTERVAL_SECONDS
    progress: dict = {}

    def on_progress(done: int, total: int, build_partial: PartialResultFactory) -> None:
        nonlocal next_redraw
        if progress or (done < total and time.monotonic() > next_redraw):
            if not progress:
                button_slot.button(
                    "Stop",
                    icon=":material/stop:",
                    on_click=_set_stopped,
                    args=(progress,),
                    key=f"stop {next_redraw}",
                )
            progress.update(job=job, done=done, total=total, partial_result=build_partial)
        if done < total and time.monotonic() > next_redraw:
            with progress_slot.container():
                st.progress(done / total, f"{done:,} of {total:,}")
                _render_partial(plot, build_partial, f"draft {next_redraw}")
            next_redraw = time.monotonic() + REDRAW_INTERVAL_SECONDS

    try:
        with st.spinner(label, show_time=True), use_progress_listener(on_progress):
            yield
    finally:
        button_slot.empty()
        progress_slot.empty()


def render_start_button(label: str, help: str | None = None) -> bool:
    """Render a start button. Return whether it has been pressed for the current settings."""
    job = (label, get_settings().only(*STUDY_GROUPS))
    if st.session_state.get("asked") != job:
        callback_args = {"on_click": st.session_state.update, "kwargs": {"asked": job}}
        st.button(label, icon=":material/play_arrow:", type="primary", help=help, **callback_args)  # type: ignore[arg-type]
    return st.session_state.get("asked") == job


def _set_stopped(progress: dict | None) -> None:
    st.session_state.stopped = progress and dict(progress)


def _render_partial(plot: Callable | None, build_partial: PartialResultFactory, key: str) -> None:
    if plot and build_partial:
        config = {"displayModeBar": False}
        st.plotly_chart(plot(build_partial()), key=key, alt="The results so far.", config=config)
