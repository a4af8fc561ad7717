import io
import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from starmass.launch import APP_PATH
from starmass.ui import results

ROBUSTNESS_TABS = [
    "Shape of the trend",
    "Not missing at random",
    "Other choices",
    "Other columns",
    "Power",
]
DIAGNOSTIC_TABS = ["Missing values", "Propensity", "Choice of γ", "Weights", "Residuals"]
NON_DEFAULT_SETTINGS = {
    "demo_slope": -0.015,
    "cuts": (("modelMag_r", -np.inf, 20.2),),
    "lasso": ((0.0, -80.0), (359.0, -80.0), (359.0, 80.0), (0.0, 80.0)),
    "knots": 0,
    "prune": 0.8,
    "learners": ("nb",),
    "rules": ("min-cv",),
    "level": 0.9,
    "seed": 3,
    "shuffles": 3,
    "kind": "direct",
    "what_if": (("brightness", 0.3),),
    "scenarios": (("It's $bright", (("cuts", (("modelMag_r", -np.inf, 20.0),)), ("knots", 0))),),
}


def make_state_action(**values):
    def apply_action(app):
        for key, value in values.items():
            app.session_state[key] = value

    return apply_action


def make_click_action(label, **values):
    def apply_action(app):
        make_state_action(**values)(app)
        next(button for button in app.run().button if button.label.startswith(label)).click()

    return apply_action


def enable_other_seeds(app):
    make_state_action(diagnostic="Seeds and solver")(app)
    app.run().toggle[0].set_value(True)
    make_state_action(diagnostic="Seeds and solver")(app)


def estimate_with_columns(app):
    make_click_action("Estimate")(app)
    app.run().toggle[0].set_value(True)


def build_case(page, action=None, label="", **fields):
    return pytest.param(page, action, fields, id=f"{page} {label}".strip())


LAB_STATE = {"lab.runs": 10, "lab.learner": "constant", "lab.rule": "min-cv", "lab.data": "oracle"}


CASES = [
    *map(build_case, ["overview", "filament", "whatif", "sample", "groups", "scan", "features"]),
    build_case("holdout"),
    build_case("mass", rules=("min-cv", "1se"), comparators=("r-proj",)),
    build_case("features", label="splines", knots=3),
    build_case(
        "web", make_state_action(points=True), distances="traced", bandwidth=1.5, shuffles=3
    ),
    build_case("learn"),
    build_case("paper", make_state_action(**{"reproduce.unit": 1e10})),
    build_case("export", estimate_with_columns),
    build_case(
        "lab",
        make_click_action("Run", **LAB_STATE, **{"lab.betas": "dense", "lab.methods": ["refit"]}),
        "design",
    ),
    build_case(
        "lab",
        make_click_action("Run", **LAB_STATE, **{"lab.source": "The current catalogue"}),
        "catalogue",
    ),
    build_case("diagnostics", enable_other_seeds, "seeds"),
    *(build_case("diagnostics", make_state_action(diagnostic=tab), tab) for tab in DIAGNOSTIC_TABS),
    *(build_case("robustness", make_state_action(doubt=tab), tab) for tab in ROBUSTNESS_TABS),
]


@pytest.fixture
def download_builders(monkeypatch):
    """The builder behind each download button, by its key."""
    builders, download_button = {}, results.st.download_button

    def record_button(label, data, file_name, *arguments, key=None, **options):
        builders[key] = SimpleNamespace(build=data, name=file_name)
        return download_button(label, data, file_name, *arguments, key=key, **options)

    monkeypatch.setattr(results.st, "download_button", record_button)
    return builders


def read_csv(source):
    text = dict.fromkeys(["id", "subject", "query"], str)
    return pd.read_csv(source, dtype=text)


def contains_rows(table, subset):
    """Whether each row of `subset` is a row of `table`, to nine digits."""
    subset = subset[[name for name in subset if not name.endswith("unit") or name in table]]

    def get_row_set(frame):
        return set(frame[subset.columns].to_csv(index=False, float_format="%.9g").splitlines())

    return {*subset} <= {*table} and get_row_set(subset) <= get_row_set(table)


def test_cases_cover_every_page_with_result():
    pages = {path.stem for path in APP_PATH.parent.glob("pages/*.py")}
    assert pages - {case.values[0] for case in CASES} == {"data", "method"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::astropy.units.UnitsWarning")
@pytest.mark.parametrize(("page", "action", "fields"), CASES)
def test_downloads_and_snippets_reproduce_displayed_result(
    page, action, fields, open_page, download_builders, run_cli, request, tmp_path, monkeypatch
):
    """Each result's files, command and Python snippet give the numbers that the page shows."""
    monkeypatch.chdir(tmp_path)
    if page == "paper":
        request.getfixturevalue("paper_cached")
    app = open_page(page, **NON_DEFAULT_SETTINGS | fields)
    if action:
        action(app)
        app.run()
    assert not app.exception
    assert not app.error
    bars = [bar for bar in app.main if (getattr(bar, "key", None) or "").startswith("takeaway_")]
    figures = [button for bar in bars for button in bar.button if button.label == "SVG"]
    assert bars
    assert len(figures) == len(app.get("plotly_chart"))
    label_columns = ["recipe", "learner", "rule", "method"]
    displayed_tables = [
        frame.value.drop(columns=label_columns, errors="ignore") for frame in app.dataframe
    ]

    for bar in bars:
        name = bar.key.removeprefix("takeaway_")
        files = {
            extension: download_builders[f"{extension}_{name}"]
            for extension in results.DOWNLOAD_FORMATS
        }
        saved = read_csv(io.BytesIO(files["csv"].build()))
        assert len(saved)
        assert ("simulated" in saved) == files["csv"].name.startswith("sim") == (page != "paper")

        tables = []
        for script in (code.value for code in bar.code if code.language == "python"):
            exec(script, scope := {})
            tables.append(scope["table"])
        table = pd.concat(tables, ignore_index=True)
        float_columns = table.select_dtypes("float").columns
        np.testing.assert_allclose(
            table[float_columns], saved[float_columns], rtol=1e-9, atol=1e-12
        )
        displayed_tables = [
            displayed for displayed in displayed_tables if not contains_rows(table, displayed)
        ]

        ecsv = Table.read(files["ecsv"].build().decode(), format="ascii.ecsv")
        for loaded in (ecsv, Table.read(io.BytesIO(files["fits"].build()), format="fits")):
            round_trip = loaded.to_pandas()
            np.testing.assert_array_equal(round_trip[float_columns], saved[float_columns])
            if "id" in table:
                assert list(loaded["id"].astype(str)) == table["id"].to_list()
        assert files["tex"].build().count(b"\\\\\n") >= len(table)

        written = []
        for code in (code for code in bar.code if code.language == "bash"):
            for line in code.value.splitlines():
                result = run_cli(*shlex.split(line)[1:], "--out", "out.csv")
                assert result.code == 0, result.err
                written.append(read_csv("out.csv"))
        assert contains_rows(pd.concat(written), saved), name
    assert not displayed_tables, "no Python gives this table"
