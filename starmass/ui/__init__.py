"""The dashboard's shared components: session state, widgets and the rendering of results."""

from starmass.ui.display import (
    handle_errors,
    render_info,
    render_note_list,
    render_page_link,
    render_tabs,
    start_page,
)
from starmass.ui.files import allocate_private_path, store_upload
from starmass.ui.long_tasks import render_start_button, show_progress
from starmass.ui.results import (
    render_estimator_note,
    render_figure_or_table,
    render_notes,
    render_result,
    render_summary,
    run_analysis,
)
from starmass.ui.state import (
    bind_setting,
    bind_view,
    get_settings,
    get_source_catalog,
    get_study,
    set_view_value,
    switch_catalog,
    update_settings,
)
from starmass.ui.text import escape_markdown, format_message
