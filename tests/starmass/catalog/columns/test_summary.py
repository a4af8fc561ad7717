import pytest

from starmass.catalog import Question
from starmass.catalog.columns.summary import (
    build_reading_note,
    require_redshift,
    require_spectroscopic_redshift,
)
from tests.starmass.catalog.sample_tables import (
    LOG_MASS,
    NOISE,
    OTHER,
    REDSHIFT,
    build_from_columns,
)


def test_require_redshift_raises_question_until_answered():
    columns = {"logM": LOG_MASS, "rmag": 18 + NOISE, "shift": REDSHIFT, "g_r": 0.7 + OTHER / 9}
    with pytest.raises(Question, match="--role redshift=shift") as error_info:
        require_redshift(build_from_columns(columns))
    assert list(error_info.value.choices) == ["shift", "g_r", ""]
    for choice in error_info.value.choices:
        require_redshift(build_from_columns(columns, roles=[("redshift", choice)]))


@pytest.mark.parametrize("name", ["zphot", "photo_z", "Z_PHOT_MEDIAN", "redshift_phot"])
def test_require_spectroscopic_redshift_raises_question_for_photometric(name):
    with pytest.raises(Question, match="photometric"):
        require_spectroscopic_redshift(build_from_columns({"logM": LOG_MASS, name: REDSHIFT}))
    require_spectroscopic_redshift(
        build_from_columns({"logM": LOG_MASS, name: REDSHIFT}, roles=[("redshift", name)])
    )


def test_build_reading_note_lists_roles_and_covariates():
    columns = {"logM": LOG_MASS, "cz": 3e5 * REDSHIFT, "rmag": 18 + NOISE, "sSFR": OTHER}
    assert build_reading_note(build_from_columns(columns)) == (
        "Columns read: mass = logM (log10 M☉), redshift = cz (km/s); no position. "
        "Default covariates: rmag. Left out: sSFR."
    )
