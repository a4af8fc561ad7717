import os
import socket

import pytest


@pytest.mark.parametrize(
    ("arguments", "address"), [([], "127.0.0.1"), (["app", "--host", "localhost"], "localhost")]
)
@pytest.mark.slow
def test_app_binds_loopback_by_default(run_cli, monkeypatch, arguments, address):
    flags = []
    monkeypatch.setattr("streamlit.web.cli.main", flags.extend)
    monkeypatch.setattr(os, "environ", os.environ | {"STREAMLIT_SERVER_ADDRESS": "0.0.0.0"})
    assert run_cli(*arguments).code == 0
    assert {f"--server.address={address}", "--browser.gatherUsageStats=false"} <= set(flags)


@pytest.mark.slow
def test_app_reports_busy_port(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        run = run_cli("app", "--port", port := busy.getsockname()[1])
    assert run.code == 2
    assert f"port {port}" in run.err
