"""The design matrix of Zhang, Giessing & Chen's SDSS application, exactly as published."""

import numpy as np
import pandas as pd

from features.design.terms import to_signed_log
from features.errors import FeatureError


def _list_columns(*prefixes: str, bands: str = "ugriz") -> list[str]:
    return [prefix + band for prefix in prefixes for band in bands]


LINEAR = ["RA", "DEC", "dist_DirFila_angdiam", "dist_DirKnots_angdiam", "dist_DirModes_angdiam"]
ERRORS = _list_columns("err_")
COLUMNS = [
    *LINEAR,
    *ERRORS,
    *_list_columns(
        "", "modelMag_", "cModelMag_", "extinction_", "spectroFlux_", "spectroFluxIvar_"
    ),
    *_list_columns("spectroSynFlux_", "spectroSynFluxIvar_", "spectroSkyFlux_"),
    *_list_columns("sn1_", "sn2_", bands="gri"),
    *_list_columns("snMedian_"),
    "snMedian",
]
LOG_COLUMNS = _list_columns("", "extinction_", "spectroFlux_", "spectroSynFlux_", "spectroSkyFlux_")


def paper_design(
    raw_sample: pd.DataFrame, raw_new: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Return the sample's design (n, d), the new galaxies' (m, d), and the column names.

    The tables carry the column names of the paper's catalogue. As in the paper, pruning and knots
    are fitted on both together.
    """
    from sklearn.preprocessing import SplineTransformer  # slow to import, and needed only here

    if missing := [name for name in COLUMNS if name not in raw_sample or name not in raw_new]:
        raise FeatureError(f"The paper's design needs the column {missing[0]}.")
    table = pd.concat([raw_sample[COLUMNS], raw_new[COLUMNS]], ignore_index=True).astype(float)
    logs = pd.DataFrame(
        {f"log_{name}": to_signed_log(table[name].to_numpy()) for name in LOG_COLUMNS}
    )
    table = pd.concat([table, logs], axis=1)

    redundant = (np.triu(np.abs(np.corrcoef(table.to_numpy().T)), k=1) > 0.95).any(axis=0)
    spline_columns = [name for name in table.columns[~redundant] if name not in LINEAR + ERRORS]
    splines = SplineTransformer(n_knots=40, degree=3, extrapolation="periodic")
    design = np.hstack([table[LINEAR].to_numpy(), splines.fit_transform(table[spline_columns])])
    names = (*LINEAR, *splines.get_feature_names_out())
    return design[: len(raw_sample)], design[len(raw_sample) :], names
