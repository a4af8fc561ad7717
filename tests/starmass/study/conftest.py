import pytest

from starmass import Settings, open_study
from starmass.catalog import mock_survey
from tests.starmass.study.helpers import replace_columns, simulate_survey


@pytest.fixture
def galaxies():
    return mock_survey(400, seed=1).table.copy()


@pytest.fixture
def open_table(tmp_path):
    def write_and_open(table, **fields):
        table.to_csv(tmp_path / "galaxies.csv", index=False)  # the same path, to test invalidation
        return open_study(Settings(catalog=tmp_path / "galaxies.csv", knots=0, **fields))

    return write_and_open


@pytest.fixture(scope="module")
def survey_path(tmp_path_factory):
    table, path = simulate_survey(400, 0), tmp_path_factory.mktemp("masses") / "survey.csv"
    table.assign(logmstar=table["logmstar"].mask(table.index % 4 == 0)).to_csv(path, index=False)
    return str(path)


@pytest.fixture(scope="module")
def study():
    return open_study(Settings())


@pytest.fixture(scope="module")
def complete_study(study):
    return replace_columns(study, log_mass=study.catalog.truth.log_mass)
