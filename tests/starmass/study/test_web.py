import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from features.geometry.sphere import to_unit_vectors
from features.web.skeleton import compute_nearest_angles
from starmass import InputError, Settings, estimate_slope, open_catalog, open_study
from starmass.catalog import build_catalog, mock_survey
from starmass.pipeline.web import open_web, run_web_stage
from starmass.runtime.store import StageResult
from starmass.settings.saved import from_json
from starmass.study.web import describe_web, plot_catalog_web

TRACED = Settings(distances="traced", shuffles=3)


@pytest.fixture(scope="module")
def mock():
    return mock_survey()


def add_distances(catalog, settings):
    return run_web_stage(StageResult(None, catalog), settings).value


def drop_columns(mock, *columns):
    """Return the mock as a user's catalogue, with no denser positions and without `columns`."""
    return build_catalog(mock.raw.drop(columns=list(columns)), "mine.csv")


@pytest.fixture(scope="module")
def positions_path(shared_data, tmp_path_factory):
    """A stripe of an N-body survey, with no masses."""
    path = tmp_path_factory.mktemp("survey") / "positions.csv"
    table = pd.read_csv(shared_data / "nbody/5007_1.csv.gz").query("10 < dec < 30")
    table[["ra", "dec", "redshift"]].to_csv(path, index=False)
    return path


@pytest.fixture
def box_path(tmp_path):
    """In kpc, a periodic box of 100 Mpc with one filament along x, at y = 0 and z = 30 Mpc."""
    rng = np.random.default_rng(0)
    filament = np.column_stack([rng.uniform(0, 100, 1000), rng.normal([0, 30], 0.5, (1000, 2))])
    points = np.vstack([[50, 95, 30], filament % 100, rng.uniform(0, 100, (1500, 3))])
    Table(1000 * points, names=[*"xyz"], units=["kpc"] * 3).write(tmp_path / "box.ecsv")
    return tmp_path / "box.ecsv"


def get_bandwidth_column(settings):
    return describe_web(settings).summary.filter(like="bandwidth").columns[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_open_web_recovers_planted_filaments(seed):
    mock = mock_survey(seed=seed)
    web = open_web(StageResult(None, mock), TRACED)
    assert len(web.slices) == 4
    for actual in web.slices:
        planted = mock.truth.filaments.query("z_low == @actual.z_low")
        planted = to_unit_vectors(planted["ra"], planted["dec"])
        assert np.mean(np.degrees(actual.angles_to_filaments(planted)) < 0.5) > 0.9
        assert np.mean(np.degrees(compute_nearest_angles(planted, actual.points)) < 0.5) > 0.9
    traced = add_distances(mock, TRACED).table["dist_filament"]
    assert traced.corr(mock.table["dist_filament"]) > 0.85
    assert traced.mean() == pytest.approx(mock.table["dist_filament"].mean(), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("slope", [-0.01, 0.01])
def test_slope_on_traced_distances_has_planted_sign(slope):
    study = open_study(replace(TRACED, demo_slope=slope, comparators=()))
    interval = estimate_slope(study).first("slope")
    assert np.sign(interval.lower) == np.sign(interval.upper) == np.sign(slope)


@pytest.mark.slow
def test_run_web_stage_keeps_catalog_distances_by_default(mock):
    assert add_distances(mock, Settings()).table.equals(mock.table)
    assert "bandwidth of 1°" in add_distances(mock, Settings(bandwidth=1)).notes[-1]


@pytest.mark.slow
def test_open_web_shares_tracing_across_threads_and_masses(mock):
    sources = [StageResult(None, catalog) for catalog in (mock, mock, mock_survey(slope=0.02))]
    with ThreadPoolExecutor(3) as pool:
        webs = list(pool.map(lambda source: open_web(source, Settings(bandwidth=0.9)), sources))
    assert len({id(web.slices[0].points) for web in webs}) == 1


@pytest.mark.slow
def test_run_web_stage_traces_positions_file(mock, tmp_path):
    mock.positions.to_csv(tmp_path / "positions.csv", index=False)
    catalog = drop_columns(mock, "dist_filament", "dist_knot", "dist_mode")
    actual = add_distances(catalog, Settings(positions=tmp_path / "positions.csv")).table
    expected = add_distances(mock, TRACED).table
    np.testing.assert_allclose(actual["dist_filament"], expected["dist_filament"], atol=0.2)


@pytest.mark.slow
def test_run_web_stage_reproduces_distances_from_filament_file(mock, tmp_path):
    path = tmp_path / "filaments.csv"
    mock.truth.filaments.to_csv(path, index=False)
    actual = add_distances(mock, Settings(distances=path))
    errors = (actual.table["dist_filament"] - mock.table["dist_filament"]).abs()
    assert errors.quantile(0.9) < 0.01  # the others lie nearest to filaments outside the footprint
    assert "knots and modes are the catalogue's own" in actual.notes[-1]

    mock.truth.filaments.query("z_low < 0.405").to_csv(path, index=False)
    actual = add_distances(mock, Settings(distances=path))
    measured, inside = actual.table["dist_filament"].notna(), mock.table["redshift"] < 0.405
    assert measured[inside].mean() > 0.98
    assert not measured[~inside].any()
    assert any(note.startswith(f"{(~measured).sum():,} of 2,000") for note in actual.notes)


@pytest.mark.slow
def test_run_web_stage_detects_disperse_file_by_content(mock, shared_data, tmp_path):
    (tmp_path / "any.txt").symlink_to(next((shared_data / "filaments").glob("*z046_s3*.NDskl")))
    actual = add_distances(mock, Settings(distances=tmp_path / "any.txt"))
    assert actual.table["dist_filament"].notna().mean() > 0.9


def test_run_web_stage_errors_name_cause(mock, tmp_path):
    with pytest.raises(InputError, match=r"mine\.csv was recognised as the redshift"):
        add_distances(drop_columns(mock, "redshift"), TRACED)
    pd.DataFrame({"ra": [180], "dec": [20], "z_low": [0.1]}).to_csv(tmp_path / "low.csv")
    with pytest.raises(InputError, match=r"they cover redshifts 0\.1 to 0\.105"):
        add_distances(mock, Settings(distances=tmp_path / "low.csv"))


def test_open_catalog_notes_sparse_catalog(mock, tmp_path):
    mock.raw[::4].drop(columns="dist_filament").to_csv(tmp_path / "few.csv", index=False)
    catalog = open_catalog(Settings(catalog=tmp_path / "few.csv"))
    assert "too sparse" in catalog.notes[-1]
    assert "dist_filament" not in catalog.table


@pytest.mark.parametrize(
    "text",
    [
        "ra [h],dec [rad]\n10,0.01745329252\n10.02,0.01745329252\n",
        "RAJ2000,DEJ2000\n10:00:00,+01:00:00\n10:01:12,+01:00:00\n",
    ],
)
def test_open_web_converts_filament_file_units(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    points = (
        open_web(StageResult(None, mock_survey(9)), Settings(distances=tmp_path / "a.csv"))
        .to_table()
        .sort_values("ra")
    )
    np.testing.assert_allclose(points[["ra", "dec"]], [[150, 1], [150.3, 1]])


@pytest.mark.slow
def test_describe_web_defaults_to_3d_for_deep_survey(positions_path):
    assert get_bandwidth_column(Settings(catalog=positions_path)) == "bandwidth_mpc"
    assert (
        get_bandwidth_column(Settings(catalog=positions_path, geometry="3d", bandwidth=2))
        == "bandwidth_mpc"
    )
    for option in ({"geometry": "slices"}, {"bandwidth": 1.5}, {"slice_width": 0.01}):
        assert get_bandwidth_column(Settings(catalog=positions_path, **option)) == "bandwidth_deg"
    assert get_bandwidth_column(Settings(distances="traced")) == "bandwidth_deg"  # a thin shell


def test_version_1_settings_keep_slices_and_catalog_distances():
    old = from_json(json.dumps({"version": 1, "catalog": "demo"}))
    assert old.geometry == "slices"
    pd.testing.assert_frame_equal(open_catalog(old).table, open_catalog(Settings()).table)


@pytest.mark.slow
def test_describe_web_scales_with_cosmology_and_assigns_filaments(positions_path):
    default, other = (
        describe_web(Settings(catalog=positions_path, cosmology=c)) for c in ("70,0.3", "35,0.3")
    )
    ratio = other.table["dist_filament"] / default.table["dist_filament"]
    assert ratio.median() == pytest.approx(2, rel=0.05)
    assert default.table["filament_id"].isin(default.filaments["filament_id"]).all()
    assert {"Galaxies", "Filaments"} <= {trace.name for trace in default.figure().data}


def test_plot_catalog_web_draws_filaments_if_available(paper_csv):
    assert "Filaments" in {trace.name for trace in plot_catalog_web(Settings(), 300).data}
    figure = plot_catalog_web(Settings(catalog=paper_csv), 300)
    assert ([trace.name for trace in figure.data], figure.layout.height) == (["Galaxies"], 300)


@pytest.mark.slow
def test_filaments_command_round_trips_periodic_box(box_path, run_cli, tmp_path):
    output_path, list_path = tmp_path / "ridges.ecsv", tmp_path / "list.csv"
    assert (
        run_cli(
            "filaments", box_path, "--box-size", 100, "--out", output_path, "--list", list_path
        ).code
        == 0
    )
    longest = pd.read_csv(list_path).iloc[0]
    assert longest["length"] == pytest.approx(100, rel=0.02)
    assert longest["survival"] > 0.9
    ridges = Table.read(output_path)
    for axis in "xyz":
        ridges[axis] = ridges[axis].to("kpc")
    ridges.write(output_path, overwrite=True)
    for distances in ("auto", output_path):
        result = describe_web(Settings(catalog=box_path, box_size=100, distances=distances))
        assert result.table["dist_filament"][0] == pytest.approx(5, abs=0.2)


@pytest.mark.slow
def test_describe_web_rejects_unsupported_geometry(positions_path, box_path, run_cli, tmp_path):
    with pytest.raises(InputError, match="no slices of redshift"):
        describe_web(Settings(catalog=box_path, geometry="slices"))
    with pytest.raises(InputError, match="periodic box is for"):
        describe_web(Settings(catalog=positions_path, box_size=100))
    pd.read_csv(positions_path)[["ra", "dec"]].to_csv(tmp_path / "flat.csv", index=False)
    run = run_cli(
        "filaments", tmp_path / "flat.csv", "--geometry", "3d", "--out", tmp_path / "o.csv"
    )
    assert "needs redshifts" in run.err


@pytest.mark.slow
def test_web_page_accepts_positions_file_and_switches_views(open_page, positions_path):
    def get_trace_types():
        return {t["type"] for t in json.loads(app.get("plotly_chart")[0].proto.spec)["data"]}

    app = open_page("web")
    app.file_uploader(key="web_alone").upload("positions.csv", positions_path.read_bytes()).run()
    assert any("three dimensions" in text.value for text in app.markdown)
    app.segmented_control[0].set_value("space").run()
    assert get_trace_types() == {"scatter3d"}
    next(widget for widget in app.selectbox if widget.label == "Colour by").set_value(
        "redshift"
    ).run()
    assert "Redshift" in app.get("plotly_chart")[0].proto.spec
    app.number_input[0].set_value(2.0).run()
    settings = app.session_state["settings"]
    assert (settings.geometry, settings.bandwidth) == ("3d", 2.0)
    app.radio[1].set_value("slices").run()
    settings = app.session_state["settings"]
    assert (settings.geometry, settings.bandwidth) == ("slices", None)
    assert not app.exception
    assert not app.error
