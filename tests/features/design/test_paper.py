import numpy as np
import pandas as pd
import pytest

from features import FeatureError, paper_design


@pytest.mark.slow
def test_paper_design_matches_published_design(paper_csv):
    raw = pd.read_csv(paper_csv, skipinitialspace=True)
    sample = raw[raw["redshift"].between(0.4, 0.4005)]
    design, new, names = paper_design(sample, raw[raw["SPECOBJID"] == 7748547172480864256])
    assert design.shape == (1185, 1409)
    assert new.shape == (1, len(names))
    assert np.linalg.matrix_rank(design) == 1012
    assert (~design.any(axis=0)).sum() == 155
    np.testing.assert_array_equal(design[:, 2], sample["dist_DirFila_angdiam"])


def test_paper_design_rejects_other_catalogue():
    table = pd.DataFrame({"RA": [1.0]})
    with pytest.raises(FeatureError, match="needs the column DEC"):
        paper_design(table, table)
