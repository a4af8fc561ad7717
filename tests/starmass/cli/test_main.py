import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mass --galaxy 42", "no galaxy with the id '42'"),
        ("mass --catalog absent.csv", "absent.csv"),
        ("mass --settings absent.json", "absent.json"),
        ("mass --learner magic", "no learner 'magic'"),
        ("mass --comparator magic", "no comparator 'magic'"),
        ("mass --covariates err_r,log_mass", "can be a covariate"),
        ("mass --cut r", "COLUMN:LOW:HIGH"),
        ("mass --knots 99", "knots"),
        ("slope --kind odd", "no kind of slope 'odd'"),
        ("slope --z-range 3 4", "passes the cuts"),
        ("slope --cut MODELMAG_R::20", "Did you mean modelMag_r"),
        ("slope --bandwidth 0.001", "too sparse"),
        ("slope --cut log_mass:1e11:", "cut on mass"),
        ("reproduce --catalog demo", "the paper's catalogue"),
        ("app --catalog absent.csv", "absent.csv"),
    ],
)
@pytest.mark.slow
def test_main_exits_with_one_message_on_bad_input(run_cli, arguments, message):
    run = run_cli(*arguments.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
