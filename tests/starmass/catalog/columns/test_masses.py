import numpy as np
import pytest

from starmass.catalog import Question
from starmass.errors import InputError
from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, build_from_columns


def test_convert_to_log_mass_uses_given_scale_unless_impossible():
    catalog = build_from_columns({"mass": 10 ** (LOG_MASS - 11)}, mass_scale="linear")
    np.testing.assert_allclose(catalog.table["log_mass"], LOG_MASS - 11)
    assert "unit is not M☉" in catalog.notes[0]
    with pytest.raises(InputError, match="too large for log10"):
        build_from_columns({"mass": 10**LOG_MASS}, mass_scale="log10")


@pytest.mark.parametrize("code", [-9999, -99, -1, 0, np.inf])
@pytest.mark.parametrize("values", [LOG_MASS, 10**LOG_MASS])
def test_convert_to_log_mass_masks_majority_sentinels(values, code):
    table = build_from_columns({"mass": np.where(NOISE < 0.5, code, values)}).table
    np.testing.assert_allclose(table["log_mass"], np.where(NOISE < 0.5, np.nan, LOG_MASS))


@pytest.mark.parametrize("rows", [slice(2, 3), slice(2, 60), slice(2, 198)])
def test_convert_to_log_mass_rejects_mixed_scales(rows):
    masses = 10**LOG_MASS
    masses[rows] = LOG_MASS[rows]
    with pytest.raises(InputError, match=r"mixes .* rows? [13]"):
        build_from_columns({"mstar": masses})


@pytest.mark.parametrize("flagged", [False, True])
@pytest.mark.parametrize("limit", [9.8, 10.5])
def test_resolve_mass_limits_raises_question_and_applies_choice(limit, flagged):
    is_limit, values = limit > LOG_MASS, np.maximum(LOG_MASS, limit)
    marks = np.where(is_limit, "<", "")
    columns = {"logM": values, "l_logM": marks} if flagged else {"logM": marks + values.astype(str)}
    with pytest.raises(Question, match=f"limit on {is_limit.sum()} .* --limits missing"):
        build_from_columns(columns)
    np.testing.assert_allclose(
        build_from_columns(columns, limits="value").table["log_mass"], values
    )
    missing = build_from_columns(columns, limits="missing")
    np.testing.assert_array_equal(missing.table["log_mass"].isna(), is_limit)
    assert any(note.code == "limits" and note.severity == "warning" for note in missing.notes)


@pytest.mark.parametrize("name", ["mstar", "mstar [1e10 suns/h]"])
def test_convert_to_log_mass_offers_simulation_unit(name):
    columns = {name: 10 ** (LOG_MASS - 10) * 0.6774}
    with pytest.raises(Question) as error:
        build_from_columns(columns)
    assert "1e10 Msun/h" in error.value.choices
    table = build_from_columns(columns, units=[("mass", "1e10 Msun/h")]).table
    np.testing.assert_allclose(table["log_mass"], LOG_MASS)
