"""The dashboard's only access to Streamlit's internal API, which any release may change.

tests/starmass/ui/test_streamlit_adapter.py checks each name that is used here.
"""

from streamlit import runtime
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx

Container = DeltaGenerator  # the type of st.container(), a column or a tab


class Server:
    """A handle on the running Streamlit server, for use from any thread."""

    def __init__(self) -> None:
        self._runtime = runtime.get_instance()

    def is_session_active(self, session_id: str) -> bool:
        return self._runtime.is_active_session(session_id)

    def delete_uploads(self, session_id: str) -> None:
        self._runtime.uploaded_file_mgr.remove_session_files(session_id)


def get_server() -> Server | None:
    """Return the server of this process, or None if Streamlit is only imported."""
    return Server() if runtime.exists() else None


def get_session_id() -> str | None:
    """Return the id of the current browser session, or None outside a script run."""
    return context.session_id if (context := get_script_run_ctx()) else None


def is_history_navigation() -> bool:
    """Return whether the browser's Back or Forward button caused this script run."""
    return bool((context := get_script_run_ctx()) and context.is_history_navigation)
