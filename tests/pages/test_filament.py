from math import inf

import pytest

from starmass import Settings, estimate_slope, open_study
from starmass.settings.saved import from_link
from tests.pages.helpers import (
    click_button,
    get_figures,
    get_markdown,
    get_trace,
    get_widget,
)

pytestmark = pytest.mark.slow

UPGRADE_LABEL = "Use the current test"


def test_eco_verdict_is_shown_with_fitted_trend(open_page, eco_cached):
    for name in ("overview", "filament"):
        app = open_page(name, catalog="eco")
        assert any("more massive" in text.value for text in app.markdown)
        assert any("Fitted trend" in chart.proto.spec for chart in app.get("plotly_chart"))


def test_new_draw_button_updates_planted_slope_check(open_page):
    def get_planted_sentence():
        return next(text.value for text in app.markdown if "planted slope is" in text.value)

    app = open_page("filament", demo_trend="flattening")
    first = get_planted_sentence()
    assert "dex per tenfold distance or" in first and "in 95% of draws" in first
    click_button(app, "New draw")
    assert get_planted_sentence() != first


def test_controls_set_red_fraction_at_fixed_mass(eco_cached, open_page):
    app = open_page("filament", catalog="eco")
    assert "survives holding knots, peaks, clusters and local density" in get_markdown(app)
    app.selectbox(key="setting_outcome").select("MODELU_RCORR").run()
    app.number_input(key="setting_outcome_threshold").set_value(1.5).run()
    app.multiselect(key="setting_hold").select("mass").run()
    click_button(app, "Propose a limit")
    app.toggle(key="setting_cuts_lone").set_value(True).run()
    assert app.session_state["settings"] == Settings(
        catalog="eco",
        outcome="MODELU_RCORR>1.5",
        hold=["environment", "mass"],
        cuts=[("log_mass", 8.9, inf), ("group_members", -inf, 1)],
    )
    assert not app.exception and not app.error
    assert "with stellar mass held fixed" in get_markdown(app)


def test_controls_remain_after_invalid_specification(open_page):
    app = open_page("filament", errors=True, hold=["environment", "mass"])
    assert "Choose another outcome" in app.error[0].value
    app.multiselect(key="setting_hold").unselect("mass").run()
    assert not app.error


def test_upgrade_button_updates_version_2_analysis(open_page, eco_cached):
    old = from_link({"version": "2", "catalog": "eco", "knots": "0"}, Settings())
    app = open_page("filament", **vars(old))
    assert not app.metric
    get_widget(app.button, UPGRADE_LABEL).click().run()
    assert app.session_state.settings == Settings("eco", knots=0)
    assert UPGRADE_LABEL not in [button.label for button in app.button]
    slope = estimate_slope(open_study(app.session_state.settings)).first("slope")
    values = {metric.label: float(metric.value.replace("−", "-")) for metric in app.metric[:3]}
    expected = {
        "Measured": slope.measured_estimate,
        "Shuffled skies": slope.null_estimate,
        "Excess": slope.estimate,
    }
    assert values == pytest.approx(expected, abs=1e-3)
    assert get_trace(get_figures(app)[0], "Shuffled skies (95%)")


def test_upgrade_button_is_absent_for_catalog_distances(open_page):
    app = open_page("filament", shuffles=0, knots=0)
    assert UPGRADE_LABEL not in [button.label for button in app.button]
