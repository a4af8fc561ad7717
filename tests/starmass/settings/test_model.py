from dataclasses import fields

import numpy as np
import pytest

from starmass.errors import InputError
from starmass.settings.model import OPTIONS, Settings


def test_options_cover_every_field():
    assert list(OPTIONS) == [field.name for field in fields(Settings)]


def test_settings_convert_numpy_values():
    settings = Settings(
        z_range=np.array([0.4, 0.41]), galaxy=np.uint64(2**63 + 1), covariates="err_r"
    )
    assert settings == Settings(z_range=(0.4, 0.41), galaxy=str(2**63 + 1), covariates=("err_r",))
    with pytest.raises(InputError, match=r"list of \(column, low, high\)"):
        Settings(cuts=("err_r", 0, 1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("level", 95),
        ("seed", -1),
        ("demo_seed", -1),
        ("slice_offset", 1.5),
        ("shuffles", 1),
        ("demo_slope", 2.0),
        ("gamma", 0.0),
        ("bandwidth", -1.0),
    ],
)
def test_settings_error_names_field_and_value(name, value):
    with pytest.raises(InputError, match=f"^{name} must be .*, not {value}"):
        Settings(**{name: value})
