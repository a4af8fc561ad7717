import socket
import threading

import pytest

from starmass.catalog.sdss import client, count_galaxies, fetch
from starmass.errors import InputError
from tests.skyserver import ERROR_PAGE
from tests.starmass.catalog.sdss.helpers import (
    NARROW_QUERY,
    assert_same_galaxies,
    build_row_fault,
    fetch_catalog,
    select_expected,
)

THROTTLED = '#Table1\nerror_message\n"ERROR: Maximum 60 queries allowed per minute. Rejected"\n'
FAULTS = {
    "error page.*Deadlock": lambda body: (200, ERROR_PAGE.format("Deadlock")),
    "error page.*ErrorCode": lambda body: (200, '{"ErrorCode": 500}\n'),
    "cut off": lambda body: (200, body[:-5]),
    "was cut off": lambda body: (200, body[:-100] + "\n"),
    "cut off before": lambda body: (200, ""),
    "silently truncated: 10 rows": lambda body: (200, "".join(body.splitlines(True)[:12])),
    "does not match": lambda body: (200, body + body.splitlines(True)[-1]),
    "rejected the query: error: limit": lambda body: (
        200,
        '#Table1\nerror_message\n"error: limit"',
    ),
    "60 queries a minute": lambda body: (200, THROTTLED),
    "HTTP 403": lambda body: (403, "Forbidden"),
    "busy": lambda body: (503, ""),
    "other columns": lambda body: (200, "Down for maintenance\n"),
    "garbled": lambda body: (200, body[:-3] + "x\n"),
}


@pytest.mark.slow
@pytest.mark.parametrize("message", FAULTS)
def test_fetch_reports_each_failure_without_caching(skyserver, survey, tmp_path, message):
    path = tmp_path / "a.csv"
    path.write_text("older")
    skyserver.fault_hook = build_row_fault(FAULTS[message])
    with pytest.raises(InputError, match=message):
        fetch(NARROW_QUERY, path)
    assert path.read_text() == "older"
    assert len([sql for sql in skyserver.queries if "COUNT" not in sql]) <= 3
    skyserver.reset()
    assert_same_galaxies(fetch_catalog(NARROW_QUERY, path), select_expected(survey, NARROW_QUERY))


@pytest.mark.slow
def test_count_galaxies_stops_at_first_timeout(skyserver, monkeypatch):
    assert sum(client.SHORT_TIMEOUT) + 8 < 60
    monkeypatch.setattr(client, "SHORT_TIMEOUT", (5, 0.3))
    finished = threading.Event()
    skyserver.fault_hook = lambda sql, body: finished.wait(30) and None
    with pytest.raises(InputError, match="timed out"):
        count_galaxies(NARROW_QUERY)
    finished.set()
    assert len(skyserver.queries) == 1


@pytest.mark.slow
def test_execute_query_retries_transient_error(skyserver, survey):
    skyserver.fault_hook = lambda sql, body: (503, "") if len(skyserver.queries) < 3 else None
    assert count_galaxies(NARROW_QUERY) == len(select_expected(survey, NARROW_QUERY))


@pytest.mark.slow
def test_count_galaxies_reports_connection_error(skyserver, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STARMASS_SKYSERVER_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match="Cannot reach SkyServer"):
            count_galaxies(NARROW_QUERY)


@pytest.mark.slow
def test_execute_query_rate_limits_attempts_and_backs_off(skyserver, monkeypatch):
    acquisitions, delays = [], []
    monkeypatch.setattr(client.RATE_LIMITER, "try_acquire", lambda: acquisitions.append(1))
    monkeypatch.setattr(client.execute_query.retry, "sleep", delays.append)
    skyserver.fault_hook = lambda sql, body: (429, "")
    with pytest.raises(InputError, match="60 queries a minute"):
        client.execute_query(NARROW_QUERY.galaxies.to_count_statement(), 16)
    assert (len(acquisitions), sum(delays)) == (3, 60)
