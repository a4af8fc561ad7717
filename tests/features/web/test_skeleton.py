import pandas as pd
import pytest

from features.web import trace


def test_skeleton_is_read_only(make_star_survey):
    web = trace(*make_star_survey().sky)
    before = web.to_table()
    for name in ("points", "links", "knots", "modes", "galaxies"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(web.slices[0], name)[0] = 0
    table = web.to_table()
    table.loc[:, "ra"] = 0.0
    pd.testing.assert_frame_equal(web.to_table(), before)
