"""No result depends on what the store already contains."""

import contextlib
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from cachetools import LRUCache

import starmass
from starmass import Settings, binned_curve, open_catalog, open_study, slope_variations
from starmass.catalog import mock_survey
from starmass.errors import InputError
from starmass.pipeline import source
from starmass.runtime import store
from starmass.study import variations

MASS = "Chabrier_MILES_total_mass"
CHOICES = {
    "cuts": [(), [("dist_filament", 0, 30)], [("modelMag_r", 0, 20)]],
    "knots": [0, 3],
    "scale": ["log", "linear"],
    "seed": [0, 1],
    "rules": [["1se"], ["min-cv", "1se"]],
    "level": [0.9, 0.95],
    "kind": ["total", "direct"],
    "comparators": [None, ()],
    "what_if": [(), {"brightness": 0.3}],
    "roles": [(), {"dist_knot": ""}],
}
ANALYSES = ["estimate_mass", "estimate_slope", "binned_curve", "slope_power", "estimate_what_if"]


@contextlib.contextmanager
def use_empty_store():
    entries = dict(store.STORE)
    store.STORE.clear()
    yield
    store.STORE.update(entries)


def mutate_outputs(study, result):
    """Mutate every mutable object that the study and the result expose."""
    study.table["log_mass"] += 1
    study.catalog.table["dist_filament"] *= 2
    study.catalog.left_out["modelMag_r"] = "mutated"
    study.features.pruned.clear()
    study.fit.set_params(rule="min-feasible")
    for array in (study.X, study.y, study.groups, study.sample.rows):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    starmass.slope_sensitivity(study)  # an edited study must not fill the store either
    result.table.iloc[0, np.flatnonzero(result.table.dtypes == "float64")[-1]] = 7
    result.numbers.clear()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_store_matches_empty_store_after_random_sequence(seed, tmp_path):
    rng, raw, path = np.random.default_rng(seed), mock_survey(400).raw, tmp_path / "survey.csv"
    raw = raw.filter(regex=f"^(specObjID|ra|dec|redshift|dist_.*|modelMag_.|{MASS})$")
    raw.to_csv(path, index=False)
    fields = {"catalog": path, "knots": 0}
    for _ in range(25):
        name = rng.choice([*CHOICES, "file", "same", "same"])
        if name == "file":
            raw.assign(**{MASS: raw[MASS] * rng.choice([1, 2, 3])}).to_csv(path, index=False)
        elif name != "same":
            fields[name] = CHOICES[name][rng.integers(len(CHOICES[name]))]
        analysis, settings = getattr(starmass, rng.choice(ANALYSES)), Settings(**fields)
        result = analysis(study := open_study(settings))
        with use_empty_store():
            expected = analysis(open_study(settings))
        pd.testing.assert_frame_equal(result.table, expected.table, rtol=1e-7)
        assert (result.notes, result.numbers.keys()) == (expected.notes, expected.numbers.keys())
        mutate_outputs(study, result)


@pytest.mark.slow
def test_store_isolates_variations_from_earlier_uncut_study(monkeypatch):
    monkeypatch.setattr(
        variations, "_generate_variants", select_traced_variants(variations._generate_variants)
    )
    cut = Settings(knots=0, shuffles=3, cuts=[("dist_filament", 0, 70)])
    with use_empty_store():
        alone = slope_variations(open_study(cut)).table
    with use_empty_store():
        slope_variations(open_study(Settings(knots=0, shuffles=3)))
        pd.testing.assert_frame_equal(slope_variations(open_study(cut)).table, alone)
        store.STORE.clear()  # of these shortened results
    assert "traced filaments" in set(alone["value"])


def select_traced_variants(variants):
    return lambda study: (each for each in variants(study) if each[1] == "traced filaments")


def test_store_isolates_result_from_mutation():
    study = open_study(Settings(knots=0))
    before = binned_curve(study).table["estimate"].to_list()
    edited = binned_curve(study)
    edited.table["estimate"] += 1
    assert binned_curve(study).table["estimate"].to_list() == before


@pytest.mark.slow
def test_store_detects_new_positions_file(tmp_path):
    mock, settings = mock_survey(300, z_range=(0.4, 0.405)), Settings(catalog=tmp_path / "few.csv")
    mock.raw.head(100).drop(columns="dist_filament").to_csv(settings.catalog, index=False)
    with pytest.raises(InputError, match="too sparse"):
        starmass.estimate_slope(open_study(settings))
    mock.positions.to_csv(tmp_path / "few.positions.csv", index=False)
    assert open_catalog(settings).table["dist_filament"].notna().all()


@pytest.mark.slow
def test_store_respects_capacity(monkeypatch):
    def get_design_reference(seed):
        return weakref.ref(open_study(Settings(knots=0, seed=seed)).X)

    monkeypatch.setattr(store, "MIN_ENTRY_BYTES", store.CAPACITY_BYTES // 24)
    with use_empty_store(), ThreadPoolExecutor(20) as pool:
        designs = list(pool.map(get_design_reference, range(1000, 1100)))
        gc.collect()
        assert 0 < sum(each() is not None for each in designs) <= 24
        store.STORE.clear()
    assert isinstance(store.STORE, LRUCache) and store.STORE.currsize <= store.CAPACITY_BYTES


@pytest.mark.slow
def test_store_computes_oversized_entries_once(monkeypatch):
    reads, load, estimate_bytes = [], source.load_catalog, store._estimate_bytes
    monkeypatch.setattr(source, "load_catalog", lambda *a, **k: reads.append(a) or load(*a, **k))
    monkeypatch.setattr(
        store, "_estimate_bytes", lambda value: 10**12 * (estimate_bytes(value) > 300_000)
    )
    with use_empty_store():
        studies = [open_study(Settings(knots=0)) for _ in range(3)]
        store.STORE.clear()
    assert len(reads) == len({id(study.X) for study in studies}) == 1
