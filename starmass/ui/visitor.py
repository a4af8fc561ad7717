"""A visitor's files and settings across reloads and tabs, identified by a cookie."""

import functools
import re
import secrets
import shutil
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from starmass.scratch import create_process_directory
from starmass.settings.model import Settings
from starmass.ui.streamlit_adapter import Server, get_server, get_session_id

COOKIE_NAME = "starmass_visitor"
POLL_INTERVAL_SECONDS = 2


@dataclass
class Visitor:
    token: str
    directory: Path
    settings_by_catalog: dict[str, Settings] = field(default_factory=dict)  # last used
    sessions: set[str] = field(default_factory=set)


_visitors_by_token: dict[str, Visitor] = {}
_registry_lock = threading.Lock()


def get_visitor() -> Visitor:
    """Return the visitor whose token this browser sent, or else a new one."""
    with _registry_lock:
        client_token = st.session_state.get("visitor") or str(st.context.cookies.get(COOKIE_NAME))
        if not (visitor := _visitors_by_token.get(client_token)):
            # Keeping a well-formed token lets two servers on one computer share the cookie.
            token = (
                client_token
                if re.fullmatch(r"[0-9a-f]{64}", client_token)
                else secrets.token_hex(32)
            )
            directory = Path(tempfile.mkdtemp(dir=get_storage_root())).resolve()
            visitor = _visitors_by_token[token] = Visitor(token, directory)
            if server := get_server():
                threading.Thread(
                    target=_expire_visitor, args=(visitor, server), daemon=True
                ).start()
        if session_id := get_session_id():
            visitor.sessions.add(session_id)
    st.session_state.visitor = visitor.token
    return visitor


def build_cookie_script() -> str:
    """Return the script that sets the cookie, which identifies the visitor after a reload."""
    cookie = f"{COOKIE_NAME}={get_visitor().token};path=/;SameSite=Strict"
    return f"<script>document.cookie='{cookie}'</script>"


def _expire_visitor(visitor: Visitor, server: Server) -> None:
    """Block until all the visitor's sessions have timed out, and then delete their files."""
    timeout, last_active = st.get_option("server.disconnectedSessionTTL"), time.monotonic()
    while time.monotonic() - last_active < timeout + 2 * POLL_INTERVAL_SECONDS:
        time.sleep(POLL_INTERVAL_SECONDS)
        if any(map(server.is_session_active, list(visitor.sessions))):
            last_active = time.monotonic()
    with _registry_lock:
        del _visitors_by_token[visitor.token]
    shutil.rmtree(visitor.directory, ignore_errors=True)
    for session_id in visitor.sessions:
        server.delete_uploads(session_id)


@functools.cache
def get_storage_root() -> Path:
    return create_process_directory()
