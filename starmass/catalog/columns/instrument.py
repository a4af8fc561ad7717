"""Which of SDSS's two spectrographs observed a galaxy. Masses from the two differ in scale."""

import numpy as np
import pandas as pd

from starmass.catalog.columns.roles import normalize_name
from starmass.catalog.schema import FIREFLY_PATTERN

FIRST_BOSS_PLATE = 3510


def compute_boss_indicator(
    raw: pd.DataFrame, plate: np.ndarray | None, mass_column: str
) -> np.ndarray | None:
    """Return 1 for BOSS, 0 for SDSS and NaN for neither (n,), or None for another survey.

    A column `instrument` or `spectrograph` is used if present. Otherwise, for Firefly's masses,
    plates from 3510 on are BOSS's.
    """
    for name in (c for c in raw.columns if normalize_name(c) in ("instrument", "spectrograph")):
        codes = raw[name].astype("str").str.strip().str.upper().map({"SDSS": 0.0, "BOSS": 1.0})
        if codes.count():
            return codes.to_numpy(dtype=float)
    if plate is None or np.isnan(plate).all() or not FIREFLY_PATTERN.search(mass_column):
        return None
    return np.where(np.isnan(plate), np.nan, plate >= FIRST_BOSS_PLATE)
