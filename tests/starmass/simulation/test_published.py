import numpy as np
import pandas as pd

from starmass.simulation import (
    Design,
)
from starmass.simulation.published import add_published_columns


def test_add_published_columns_matches_paper(shared_data):
    table = pd.read_csv(shared_data / "published" / "simulations.csv")
    table = table[
        (table.covariance == "toeplitz") & (table.method == "Proposed framework (MAR, 1SE)")
    ]
    table = table.assign(beta=table.beta.str.replace("_", "-"), method="paper lr 1se")
    result = add_published_columns(table, Design(covariance="toeplitz"))
    assert len(result) > 60
    for name in ("abs_bias", "coverage", "length"):
        np.testing.assert_allclose(result[f"published_{name}"], result[name], atol=5.1e-4)
    assert add_published_columns(table, Design(n=300)).published_length.isna().all()
    assert add_published_columns(table, Design(), level=0.9).published_length.isna().all()
