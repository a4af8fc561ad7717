import pytest

from starmass import Settings, estimate_slope, open_study
from starmass.catalog import mock_survey

IDS = ["18446744073709551615", "007", "NGC 1, east", "=1+1", "#3", "1e5", "<img src=x>", "α Cen"]


@pytest.fixture
def catalog_path(tmp_path):
    table = mock_survey(150).table.drop(columns=["ra", "dec", "dist_filament"])
    table.loc[: len(IDS) - 1, "id"] = IDS
    table.to_parquet(tmp_path / "mine.parquet")
    return tmp_path / "mine.parquet"


@pytest.fixture(scope="module")
def slope_result():
    return estimate_slope(open_study(Settings(knots=0)))
