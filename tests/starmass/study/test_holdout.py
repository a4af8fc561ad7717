import json

import numpy as np
import pandas as pd
import pytest

from starmass import InputError, Settings, hold_out, open_study
from starmass.estimation.mass_model import get_mass_model
from starmass.lessons.holdout import HOLDOUT_LESSON
from starmass.study.matched_galaxies import get_galaxy_properties
from tests.starmass.study.helpers import simulate_survey


@pytest.mark.slow
def test_hold_out_score_and_colour_response_on_resolve(shared_data):
    study = open_study(Settings(catalog=str(shared_data / "surveys" / "resolve_ugriz.csv")))
    assert hold_out(study).interval_score < 0.44
    rows, change = study.table.iloc[::10], get_galaxy_properties(study).apply_changes
    redder = pd.DataFrame([change(row, {"g-r": 0.05}) for row in rows.to_dict("records")])
    step = study.features.transform(redder) - study.features.transform(rows)
    before, after = (
        get_mass_model(study).predict_distribution(t, np.full(len(t), -1)) for t in (rows, redder)
    )
    assert np.mean(after.median > before.median) > 0.95
    assert np.mean(study.fit.contrast(step[step.any(axis=1)]).estimate > 0) > 0.95


@pytest.mark.slow
def test_hold_out_matches_lesson_on_eco(eco_cached):
    # The manual's tests patch the default count of shuffles, and leave their results in the store.
    study = open_study(Settings(catalog="eco", shuffles=16))
    table = hold_out(study, **HOLDOUT_LESSON.options).table
    table = table.set_index(["question", "source"])["estimate"]
    for full, measured, debiased in (table["slope"], table["mean"]):
        assert abs(measured) < abs(full) and abs(debiased - full) < abs(measured - full) * 2 / 3


@pytest.mark.slow
def test_holdout_command_excludes_mass_proxy_and_validates_options(tmp_path, run_cli):
    table = simulate_survey(400, 5)
    table["xi"] = table["logmstar"] + np.random.default_rng(0).normal(0, 0.02, 400)
    table.loc[::3, ["logmstar", "xi"]] = np.nan
    table.to_csv(path := tmp_path / "leak.csv", index=False)
    result = json.loads(run_cli("holdout", "--catalog", path, "--hide", "missing", "--json").out)
    assert (
        result["n_hidden"] == 80 and 0.08 < result["rms_error"] < 0.15 and result["covered"] > 0.87
    )
    run = run_cli("holdout", "--catalog", path, "--hide", "xi", "--json")
    assert "not-at-random" in json.loads(run.out)["note_codes"]
    for arguments, message in [
        (["--share", 0.99], "from 0.05"),
        (["--hide", "id"], "must be a number"),
    ]:
        run = run_cli("holdout", "--catalog", path, *arguments)
        assert run.code == 2 and message in run.err


@pytest.mark.parametrize(
    ("options", "compute_score"),
    [
        ({"hide": "faintest"}, lambda table: -table.FLUX_R),
        ({"hide": "brightest"}, lambda table: table.FLUX_R),
        ({"hide": "bluest"}, lambda table: table.FLUX_G / table.FLUX_R),
        ({"hide": "redshift", "low": True, "hard": True}, lambda table: -table.redshift),
    ],
)
def test_hold_out_hides_whole_kind(open_table, options, compute_score):
    table = simulate_survey(150, 0)
    hidden = hold_out(open_table(table), share=0.4, **options).galaxies["id"]
    assert set(hidden) == set(table["id"][compute_score(table).nlargest(60).index])


def test_hold_out_finds_named_colour_and_rejects_unknown_magnitude(open_table):
    table = simulate_survey(150, 0)
    table = table[["id", "logmstar"]].assign(g_r=2.5 * np.log10(table.FLUX_R / table.FLUX_G))
    study = open_table(table)
    hidden = hold_out(study, "reddest", 0.2).galaxies["id"]
    assert set(hidden) == set(table.nlargest(30, "g_r")["id"])
    with pytest.raises(InputError, match="No covariate gives a magnitude"):
        hold_out(study, "faintest")


@pytest.mark.slow
def test_holdout_page_renders_selected_pattern(open_page):
    app = open_page("holdout")
    assert len(app.get("plotly_chart")) == 5
    app.selectbox(key="holdout.hide").select("modelMag_r").run()
    assert any("mostly at high modelMag_r" in text.value.replace("\\", "") for text in app.markdown)


@pytest.mark.slow
def test_hold_out_names_estimator(galaxies, open_table):
    assert hold_out(open_table(galaxies)).estimator == "balancing"
