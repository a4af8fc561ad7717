import h5py
import numpy as np
import pytest

from starmass.catalog import load_catalog, read_table
from starmass.errors import InputError

H, COUNT = 0.7, 300
RNG = np.random.default_rng(0)
LOG_MASS, POSITIONS = RNG.normal(10, 0.6, COUNT), RNG.uniform(0, 100, (COUNT, 3))
HAS_STARS, FLAG = RNG.random(COUNT) < 0.7, RNG.random(COUNT) < 0.9
IS_GALAXY, HOSTS = HAS_STARS & FLAG, np.arange(COUNT) // 3
HALO_MASS = RNG.uniform(1e12, 1e14, COUNT // 3)
MASS_BY_TYPE = RNG.uniform(1, 50, (COUNT, 6))
MASS_BY_TYPE[:, 4] = HAS_STARS * 10 ** (LOG_MASS - 10) * H
MAGNITUDES = -20 - 2.5 * (LOG_MASS[:, None] - 10) + RNG.normal(0, 0.4, (COUNT, 8))
SUBHALO = {
    "SubhaloMassType": MASS_BY_TYPE,
    "SubhaloMassInRadType": MASS_BY_TYPE * RNG.uniform(0.5, 0.8, (COUNT, 6)),
    "SubhaloMass": MASS_BY_TYPE.sum(axis=1),
    "SubhaloStellarPhotometricsMassInRad": MASS_BY_TYPE[:, 4] * RNG.uniform(0.5, 1, COUNT),
    "SubhaloLenType": (MASS_BY_TYPE * 1e4).astype(int),
    "SubhaloPos": POSITIONS * 1000 * H,
    "SubhaloCM": POSITIONS * 1000 * H + 1,
    "SubhaloVel": RNG.normal(0, 300, (COUNT, 3)),
    "SubhaloFlag": FLAG,
    "SubhaloGrNr": HOSTS,
    "SubhaloIDMostbound": RNG.integers(2**40, size=COUNT),
    "SubhaloStellarPhotometrics": np.where(HAS_STARS[:, None], MAGNITUDES, 1e37),
    "SubhaloGasMetalFractions": RNG.random((COUNT, 10)),
}
GROUP = {"Group_M_Crit200": HALO_MASS * H / 1e10, "GroupFirstSub": np.arange(0, COUNT, 3)}


def save_chunks(directory, bounds=(0, COUNT), subhalo=SUBHALO, **header):
    """Write a catalogue whose chunk k has the subhaloes from bounds[k] to bounds[k + 1]."""
    paths = [directory / f"fof_subhalo_tab_099.{k}.hdf5" for k in range(len(bounds) - 1)]
    defaults = {"HubbleParam": H, "BoxSize": 1e5 * H, "NumFiles": len(paths), "Redshift": 1.0}
    group_rows = np.array_split(np.arange(COUNT // 3), len(paths))
    for k, path in enumerate(paths):
        with h5py.File(path, "w") as file:
            file.create_group("Header").attrs.update(
                defaults | {"Nsubgroups_Total": COUNT} | header
            )
            file.create_group("Subhalo")
            for name in subhalo if bounds[k] < bounds[k + 1] else ():
                file[f"Subhalo/{name}"] = subhalo[name][bounds[k] : bounds[k + 1]]
            for name, values in GROUP.items():
                file[f"Group/{name}"] = values[group_rows[k]]
    return paths


@pytest.mark.parametrize("bounds", [(0, COUNT), (*range(0, COUNT + 1, 30), COUNT)])
def test_load_catalog_reads_galaxies_of_all_chunks(tmp_path, bounds):
    catalog = load_catalog(save_chunks(tmp_path, bounds)[-1])
    table, indices = catalog.table, np.flatnonzero(IS_GALAXY)
    assert table["id"].tolist() == list(map(str, indices))
    np.testing.assert_allclose(table["log_mass"], LOG_MASS[indices])
    np.testing.assert_allclose(table[["x", "y", "z"]], POSITIONS[indices])
    np.testing.assert_allclose(table["halo_mass"], HALO_MASS[HOSTS[indices]])
    np.testing.assert_array_equal(table["is_central"], indices % 3 == 0)
    np.testing.assert_allclose(table["absmag_r"], MAGNITUDES[indices, 5])
    assert set(catalog.covariates) == {f"absmag_{band}" for band in "UBVKgriz"}
    assert catalog.raw.attrs["box_size"] == pytest.approx(100) and catalog.simulated
    assert any(f"{(~HAS_STARS).sum()} without stars" in note for note in catalog.notes)


def test_read_table_uses_stated_length_unit_and_keeps_group_table(tmp_path):
    [path] = save_chunks(tmp_path, UnitLength_in_cm=3.085678e24)
    table = read_table(path)
    np.testing.assert_allclose(table["x"], 1000 * POSITIONS[IS_GALAXY, 0])
    assert table.attrs["box_size"] == pytest.approx(1e5)
    assert set(read_table(f"{path}[Group]")) == set(GROUP)


def test_load_catalog_takes_h_from_cosmology_without_header(tmp_path):
    [path] = save_chunks(tmp_path)
    with h5py.File(path, "a") as file:
        del file["Header"]
    table = load_catalog(path, cosmology="70,0.3").table
    np.testing.assert_allclose(table["log_mass"], LOG_MASS[IS_GALAXY])
    np.testing.assert_allclose(table["x"], POSITIONS[IS_GALAXY, 0])


def test_read_table_rejects_partial_catalog(tmp_path):
    paths = save_chunks(tmp_path, (0, 100, 200, COUNT))
    paths[1].unlink()
    with pytest.raises(InputError, match=r"one of the 3 files .* has 2"):
        read_table(paths[0])
    with pytest.raises(InputError, match="declares 300 subhaloes, but 200"):
        read_table(save_chunks(tmp_path, (0, 100, 150, 200))[0])


def test_read_table_accepts_merged_file_with_chunk_header(tmp_path):
    assert len(read_table(save_chunks(tmp_path, NumFiles=11)[0])) == IS_GALAXY.sum()


def test_read_table_rejects_dark_matter_only_run(tmp_path):
    subhalo = SUBHALO | {"SubhaloMassType": MASS_BY_TYPE * [0, 1, 0, 0, 0, 0]}
    with pytest.raises(InputError, match="no subhalo with stars"):
        read_table(save_chunks(tmp_path, subhalo=subhalo)[0])
