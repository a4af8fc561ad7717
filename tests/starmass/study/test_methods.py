import pytest

from debias import InferenceError, Interval
from starmass import Settings, compare_methods, open_study
from starmass.estimation.methods import MethodSpec, run_estimators
from starmass.runtime.progress import use_progress_listener


def test_run_estimators_reports_progress_and_notes_failures():
    methods = [MethodSpec("standard", name, "1se") for name in ("lr", "nb", "rf")]

    def run_estimator(study, method):
        if study.settings.learners == ("nb",):
            raise InferenceError("No luck.")
        return [method.build_row("slope", "total", "", Interval.from_error(1, 0.1))], ()

    reports, study = [], open_study(Settings(knots=0))
    with use_progress_listener(lambda done, total, _: reports.append((done, total))):
        result = run_estimators(study, methods, run_estimator)
    assert reports == [(1, 3), (2, 3), (3, 3)]
    assert result.table["learner"].to_list() == ["lr", "rf"]
    assert (result.notes[-1].code, result.notes[-1].severity) == ("refused", "warning")
    with pytest.raises(InferenceError, match="No luck"):
        run_estimators(study, methods[1:2], run_estimator)


@pytest.mark.slow
def test_compare_methods_notes_that_least_squares_ignores_method(complete_study, monkeypatch):
    monkeypatch.setattr("starmass.study.methods.NAMED_LEARNERS", ["lr", "nb"])
    result = compare_methods(complete_study)
    assert {result.estimator, *result.table["estimator"]} == {"least-squares"}
    assert not result.matters
    assert [note.code for note in result.notes].count("estimator") == 1
