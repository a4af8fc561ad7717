import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

CHART_COUNTS = {
    "Missing values": 2,
    "Overlap": 1,
    "Propensity": 2,
    "Choice of γ": 2,
    "Weights": 2,
    "Residuals": 2,
}


def open_tab(app, name):
    app.session_state.diagnostic = name
    app.run()
    assert not app.exception and not app.error
    return len(app.get("plotly_chart"))


def test_diagnostics_renders_every_tab(open_page):
    app = open_page("diagnostics", knots=0, z_range=(0.4, 0.405), rules=("1se", "min-cv"))
    assert {name: open_tab(app, name) for name in CHART_COUNTS} == CHART_COUNTS
    open_tab(app, "Seeds and solver")
    app.toggle[0].set_value(True)
    next(button for button in app.button if "CVXPY" in button.label).click()
    assert open_tab(app, "Seeds and solver") == 1
    assert "solvers agree" in app.success[0].value


def test_diagnostics_warns_of_missing_plate_range(open_page, paper_csv):
    app = open_page("diagnostics", catalog=str(paper_csv))
    assert "561 galaxies** with plate from 4005 to 4999" in app.warning[0].value


@pytest.mark.parametrize("missing_count", [0, 20])
def test_diagnostics_handles_no_positions_and_few_missing_masses(
    open_page, tmp_path, missing_count
):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 3)), columns=["size", "colour", "light"])
    table["logmass"] = 10 + 0.3 * table.light + 0.1 * rng.normal(size=80)
    table.loc[: missing_count - 1, "logmass"] = np.nan
    table.to_csv(tmp_path / "own.csv", index=False)
    app = open_page("diagnostics", catalog=str(tmp_path / "own.csv"), gamma=0.2)
    expected = CHART_COUNTS | {"Missing values": int(missing_count > 0)}
    assert {name: open_tab(app, name) for name in CHART_COUNTS} == expected


@pytest.mark.parametrize(
    ("fields", "reason", "absent"),
    [
        ({"hold": "mass"}, "inverse-probability", ["Choice of γ"]),
        ({}, "least squares", ["Missing values", "Overlap", "Propensity", "Choice of γ"]),
    ],
)
def test_diagnostics_shows_tabs_of_estimator(open_page, fields, reason, absent):
    app = open_page("diagnostics", knots=0, z_range=(0.4, 0.405), outcome="modelMag_g", **fields)
    names = [name for name in CHART_COUNTS if name not in absent]
    assert [tab.label for tab in app.tabs] == [*names, "Seeds and solver"]
    assert any(reason in caption.value for caption in app.caption)
    assert all(open_tab(app, name) for name in names)
