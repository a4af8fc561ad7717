"""A selection of the Monte Carlo results of Zhang, Giessing & Chen (arXiv 2309.06429)."""

from importlib.resources import files

import pandas as pd

from starmass.simulation.designs import Design
from starmass.simulation.summary import CELL_COLUMNS

PUBLISHED_RUN_COUNT = 1000  # in most cells
PUBLISHED_COLUMNS = ["published_abs_bias", "published_coverage", "published_length"]


def add_published_columns(
    summary: pd.DataFrame, design: Design, level: float = 0.95
) -> pd.DataFrame:
    """Add `PUBLISHED_COLUMNS` to a summary; they are NaN where the paper has no such cell."""
    with files(__package__).joinpath("published.txt").open(encoding="utf-8") as file:
        wide = pd.read_csv(file, sep="|", comment="#")
    published = wide.melt(["design", "method", "query"], var_name="beta").dropna()
    published[["covariance", "missingness", "noise"]] = published.design.str.split(expand=True)
    published[PUBLISHED_COLUMNS] = published.value.str.split(expand=True).astype(float)
    is_match = (design.n, design.d, design.columns, level) == (900, 1000, "gaussian", 0.95)
    is_match &= (published.covariance == design.covariance) & (
        published.missingness == design.missingness
    )
    return summary.merge(
        published.loc[is_match, [*CELL_COLUMNS, *PUBLISHED_COLUMNS]],
        how="left",
        on=list(CELL_COLUMNS),
    )
