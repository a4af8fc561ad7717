import pytest

from starmass import Settings, estimate_slope, open_study
from starmass.runtime.progress import use_progress_listener
from starmass.study import variations
from starmass.study.variations import slope_variations


@pytest.mark.slow
def test_slope_variations_match_estimate_slope(study, monkeypatch):
    monkeypatch.setattr(variations, "NAMED_LEARNERS", ("lr", "nb"))
    row_counts = []
    with use_progress_listener(
        lambda done, total, get_partial: get_partial and row_counts.append(len(get_partial().table))
    ):
        result = slope_variations(study.replace_settings(seed=0, level=0.951, shuffles=3))
    table = result.table.set_index("value")
    assert row_counts == list(range(2, len(table) + 1))
    for value, change in {
        "lr, 1se, 4 knots": {},
        "nb": {"learners": ["nb"]},
        "min-feasible": {"rules": ["min-feasible"]},
        "6 knots": {"knots": 6},
        "traced filaments": {"distances": "traced"},
    }.items():
        settings = Settings(comparators=(), shuffles=3, **change)
        expected = estimate_slope(open_study(settings)).first("slope")
        assert table.estimate[value] == pytest.approx(expected.estimate)
    assert result.sentence.startswith(f"All {len(table) - 2} analyses")


@pytest.mark.slow
def test_slope_variations_note_failed_variant(paper_csv, monkeypatch):
    monkeypatch.setattr(variations, "NAMED_LEARNERS", ())
    monkeypatch.setattr(variations, "KNOT_COUNTS", (0, 99))
    result = slope_variations(open_study(Settings(catalog=str(paper_csv), knots=0, shuffles=3)))
    assert any(note.startswith("No answer for knots: 99") for note in result.about.notes)
    assert "min-cv" in set(result.table.value)


@pytest.mark.slow
def test_slope_variations_skip_model_choices_without_missing_masses(eco_cached):
    result = slope_variations(open_study(Settings(catalog="eco", shuffles=3)))
    choices = result.table["choice"].value_counts().to_dict()
    assert choices == {"reference": 1, "scale": 1, "range": 2, "distance": 3, "other feature": 2}
    assert result.table["estimate"].is_unique
    assert result.numbers["analyses"] == 7
