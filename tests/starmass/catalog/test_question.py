import pytest

from starmass.catalog import Question


@pytest.mark.parametrize(
    ("setting", "choice", "expected"),
    [
        ("rough_redshifts", "r>19.4", '--rough-redshifts "r>19.4"'),
        ("limits", "missing", "--limits missing"),
        ("roles", "cz", "--role redshift=cz"),
    ],
)
def test_question_formats_option_for_shell(setting, choice, expected):
    assert str(Question("Which?", setting, "redshift", {choice: choice})).endswith(f"{expected}.")
