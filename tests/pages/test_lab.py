import pytest

from starmass import Settings, run_simulation
from starmass.figures.simulation import plot_method_metrics
from starmass.simulation import Design, methods_of, simulate, summarize
from tests.pages.helpers import (
    click_button,
)

pytestmark = pytest.mark.slow


def run_and_click(app, label):
    app.run()
    click_button(app, label)
    assert not app.error


def test_lab_matches_library_results(open_page):
    app = open_page("lab")
    app.number_input(key="lab.seed").set_value(2)
    app.number_input(key="lab.runs").set_value(10)
    app.selectbox(key="lab.queries").set_value("x1")
    run_and_click(app, "Run")
    methods = methods_of(["standard", "paper", "refit"])
    expected = summarize(
        simulate(Design(300, 350, queries=("x1",)), methods, 10, seed=2, workers=1)
    )
    assert list(app.dataframe[0].value.length) == pytest.approx(list(expected.length))
    assert len(app.get("plotly_chart")) == 4

    # The settings restore a finished study, and the lab's seed does not change `settings.seed`.
    settings = app.session_state.settings
    reopened = open_page("lab", **vars(settings))
    assert list(reopened.dataframe[0].value.length) == pytest.approx(list(expected.length))
    assert settings.seed == 0
    assert "Press **Run**" in app.selectbox(key="lab.queries").set_value("x2").run().info[0].value


def test_lab_shows_published_values_at_paper_size(open_page):
    app = open_page("lab")
    app.session_state["lab.source"] = "The paper's size"
    app.session_state["lab.methods"] = ["refit"]
    app.number_input(key="lab.runs").set_value(10)
    app.selectbox(key="lab.queries").set_value("x2")
    run_and_click(app, "Run")
    assert list(app.dataframe[0].value.published_coverage) == [1.0]
    assert any("no interval with any width" in caption.value for caption in app.caption)


def test_lab_plants_truth_in_current_catalog(open_page):
    app = open_page("lab", knots=0)
    app.session_state["lab.source"] = "The current catalogue"
    app.number_input(key="lab.runs").set_value(10)
    run_and_click(app, "Run")
    assert 0.8 < app.dataframe[0].value.coverage[0] <= 1


def test_simulation_figures_match_result_rows():
    settings = Settings(knots=0, comparators=())
    result = run_simulation(
        settings, 10, catalog="demo", galaxies=3, recipes=["standard"], workers=1
    )
    figure, rows = result.figure(), result.tables["rows"]
    is_covered = (rows.lower <= rows.truth) & (rows.truth <= rows.upper)
    assert f"{is_covered.sum()} of 30" in figure.layout.annotations[0].text
    assert {run for trace in figure.data for run in trace.x} == set(rows.run)
    bars = plot_method_metrics(result.table.assign(coverage=1.0), 0.95, "dex").data[1].error_x
    assert bars.arrayminus[0] == pytest.approx(0.2775, abs=1e-3)  # Wilson's, for 10 of 10
