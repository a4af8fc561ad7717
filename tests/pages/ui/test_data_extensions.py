import numpy as np
import pandas as pd


def to_upload(name, table):
    return name, table.to_csv(index=False).encode(), "text/csv"


def submit_definition(app, name, text):
    app.text_input(key="definition_name").set_value(name)
    app.text_input(key="definition_text").set_value(text)
    next(button for button in app.button if button.label == "Add the column").click().run()
    assert not app.exception


def test_data_page_joins_answers_defines_and_removes(open_page):
    rng, ids = np.random.default_rng(0), [f"g{k}" for k in range(60)]
    photometry = pd.DataFrame({"id": ids, "rmag": rng.uniform(15, 18, 60)})
    masses = pd.DataFrame({"id": [*ids[:45], "g0"], "logmstar": rng.normal(10, 0.4, 46)})
    app = open_page("data")
    app.file_uploader(key="catalog_upload").set_value(to_upload("a.csv", photometry)).run()
    assert any("no stellar mass" in info.value for info in app.info)
    app.file_uploader(key="join_upload_0").set_value([to_upload("b.csv", masses)]).run()
    app.button(key="answer_join_duplicates__first").click().run()
    assert {metric.label: metric.value for metric in app.metric}["Without a mass"] == "15 (25%)"

    submit_definition(app, "ratio", "mass + 0.4 * rmagg")
    assert "Did you mean rmag" in app.error[0].value
    assert not app.session_state.settings.definitions
    submit_definition(app, "ratio", "mass + 0.4 * rmag")
    assert app.session_state.settings.definitions == (("ratio", "mass + 0.4 * rmag"),)
    for field in ("definitions", "joins"):
        app.button(key=f"remove_{field}_0").click().run()
    assert not app.exception and app.session_state.settings.changes().keys() == {"catalog"}
