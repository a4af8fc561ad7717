import pytest

from starmass.catalog import mock_survey
from starmass.catalog.sdss import client
from tests.skyserver import SkyServer, build_skyserver_tables


@pytest.fixture(scope="session")
def survey():
    return mock_survey(2400, z_range=(0.4, 0.41))


@pytest.fixture(scope="session")
def running_skyserver(survey):
    server = SkyServer(build_skyserver_tables(survey))
    yield server
    server.close()


@pytest.fixture
def skyserver(running_skyserver, monkeypatch, tmp_path):
    """The loopback server, with an empty cache and no waiting between queries."""
    running_skyserver.reset()
    monkeypatch.setenv("STARMASS_SKYSERVER_URL", running_skyserver.url)
    monkeypatch.setenv("STARMASS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(client.execute_query.retry, "sleep", lambda seconds: None)
    monkeypatch.setattr(client.RATE_LIMITER, "try_acquire", lambda: True)
    return running_skyserver
