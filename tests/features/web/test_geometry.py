import pytest

from features.web import choose_geometry


@pytest.mark.slow
def test_choose_geometry_needs_depth_and_fine_redshifts(traced_survey):
    ra, dec, z = columns = traced_survey[1]
    assert choose_geometry(ra, dec, z) == "3d"
    for other in (columns[:, z > 0.022], (ra, dec, z.round(2)), (ra, dec, None), columns[:, :50]):
        assert choose_geometry(*other) == "slices"
