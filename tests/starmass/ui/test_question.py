from streamlit.testing.v1 import AppTest

from starmass.settings.model import Settings


def question_script():
    from starmass.catalog import Question
    from starmass.ui.question import render_question

    render_question(
        Question("Which?", "rough_redshifts", "redshift", {"r>19.4": "leave out r > 19.4"})
    )


def test_render_question_stores_scalar_setting():
    app = AppTest.from_function(question_script, default_timeout=60)
    app.session_state["settings"] = Settings()
    app.run().button[0].click().run()
    assert app.session_state["settings"] == Settings(rough_redshifts="r>19.4")
