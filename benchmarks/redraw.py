"""Time the shuffled skies on ECO: in the first answer, and in later clicks on the Filament test.

python -m benchmarks.redraw

It times the page's script, ladder included, and not the browser, with and without shuffles. ECO is
downloaded if need be.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from streamlit.testing.v1 import AppTest

from starmass import Settings, open_study
from starmass.estimation.queries import estimate_total_slope
from starmass.runtime.store import STORE

STEPS = (
    ("multiselect", "hold", ["environment", "LOGMH"]),
    ("multiselect", "hold", ["environment", "LOGMH", "density"]),
    ("selectbox", "outcome", "R90"),
    ("selectbox", "outcome", "MODELU_RCORR"),
    ("number_input", "outcome_threshold", 1.5),
    ("multiselect", "hold", ["environment", "LOGMH", "density", "mass"]),
    ("selectbox", "outcome", "MORPHEL"),
)


def time_clicks(settings: Settings) -> dict[str, float]:
    """Return the wall-clock seconds of each step, from an empty store."""
    STORE.clear()
    start = time.perf_counter()
    estimate_total_slope(open_study(settings))
    seconds = {"first slope, from the file": time.perf_counter() - start}
    app = AppTest.from_file(Path(__file__).resolve().parents[1] / "app.py", default_timeout=180)
    app.session_state["settings"] = settings
    app.switch_page("pages/filament.py")
    for kind, field, value in ((None, "page", "first visit"), *STEPS):
        if kind:
            getattr(app, kind)(key=f"setting_{field}").set_value(value)
        start = time.perf_counter()
        app.run()
        seconds[f"{field}: {value}"] = time.perf_counter() - start
        assert not app.exception and not app.error
    return seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    time_clicks(Settings(catalog="eco", shuffles=3))  # loads the modules and the kernels
    counts = {"shuffled": None, "not shuffled": 0}
    seconds = {name: time_clicks(Settings("eco", shuffles=count)) for name, count in counts.items()}
    print(pd.DataFrame(seconds).round(2).to_string())


if __name__ == "__main__":
    main()
