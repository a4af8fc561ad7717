"""The contract with Streamlit's internal API. Run it after upgrading Streamlit."""

import ast
import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

ROOT = Path(__file__).parents[3]
ADAPTER = "starmass/ui/streamlit_adapter.py"
LAUNCHER = "starmass/cli/commands/app.py"
PUBLIC_MODULES = {"streamlit", "streamlit.errors", "streamlit.typing"}
# name: (the file that uses it, its positional argument count, or None if it is not called)
INTERNALS = {
    "streamlit.delta_generator:DeltaGenerator": (ADAPTER, None),
    "streamlit.runtime:exists": (ADAPTER, 0),
    "streamlit.runtime:get_instance": (ADAPTER, 0),
    "streamlit.runtime:Runtime.is_active_session": (ADAPTER, 2),
    "streamlit.runtime:Runtime.uploaded_file_mgr": (ADAPTER, None),
    "streamlit.runtime.uploaded_file_manager:UploadedFileManager.remove_session_files": (
        ADAPTER,
        2,
    ),
    "streamlit.runtime.scriptrunner:get_script_run_ctx": (ADAPTER, 0),
    "streamlit.net_util:get_external_ip": (LAUNCHER, 0),
    "streamlit.net_util:get_internal_ip": (LAUNCHER, 0),
    "streamlit.web.cli:main": (LAUNCHER, 1),
}


@pytest.mark.parametrize("name", INTERNALS)
def test_streamlit_keeps_internal_name_and_signature(name):
    path, argument_count = INTERNALS[name]
    try:
        target = resolve_name(name)
        if argument_count is not None:
            inspect.signature(target).bind(*[None] * argument_count)
    except (ImportError, AttributeError, TypeError) as error:
        pytest.fail(f"Streamlit {st.__version__} changed {name} ({error}); update {path}.")


def adapter_script():
    import streamlit as st

    from starmass.ui import streamlit_adapter as adapter

    st.session_state.values_read = (
        isinstance(adapter.get_session_id(), str),
        adapter.is_history_navigation(),
        isinstance(st.container(), adapter.Container),
    )


def test_adapter_reads_script_run_context():
    app = AppTest.from_function(adapter_script, default_timeout=60).run()
    errors = [exception.message for exception in app.exception]
    assert not errors, f"Streamlit {st.__version__} changed its context; update {ADAPTER}."
    assert app.session_state["values_read"] == (True, False, True)


def find_internal_uses(path):
    """Yield the imports and `st` attributes in `path` that are outside Streamlit's public API."""
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Import(names=aliases):
                modules = {alias.name for alias in aliases}
            case ast.ImportFrom(module="streamlit", names=aliases):
                modules = {f"streamlit.{alias.name}" for alias in aliases}
            case ast.ImportFrom(module=str(module)):
                modules = {module}
            case ast.Attribute(ast.Name("st"), name) if name in ("runtime", "web") or (
                name.startswith("_") and not name.endswith("__")
            ):
                modules = {f"streamlit.{name}"}
            case _:
                continue
        yield from (name for name in modules - PUBLIC_MODULES if name.startswith("streamlit."))


def test_only_adapter_uses_streamlit_internals():
    paths = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("starmass/ui/*.py")]
    offenders = {
        path.relative_to(ROOT).as_posix() for path in paths if any(find_internal_uses(path))
    }
    assert offenders == {ADAPTER}
