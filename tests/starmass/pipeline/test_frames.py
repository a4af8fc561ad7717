from dataclasses import replace

import numpy as np
import pytest

from benchmarks.filament_frames import convert_cosmology, rotate_points, write_segments
from features.geometry.sphere import normalize_vectors
from features.web import from_disperse
from starmass import InputError, Settings, open_catalog
from starmass.catalog import Question
from starmass.pipeline.frames import parse_frame
from starmass.settings.saved import from_json
from tests.starmass.pipeline.filament_files import (
    SIDE,
    SURVEY_CORNER,
    compute_true_distances,
    draw_galaxies,
    draw_segments,
    to_spherical,
    write_ambiguous_box,
    write_galaxies,
    write_segment_table,
)

BOX_SEGMENTS = draw_segments()
SEGMENTS = BOX_SEGMENTS + SURVEY_CORNER
GALAXIES = draw_galaxies(SEGMENTS)


@pytest.fixture(autouse=True)
def reduce_probe_counts(monkeypatch):
    for name, count in {
        "PROBE_COUNT": 1500,
        "SCAN_PROBE_COUNT": 300,
        "MIN_PIECE_COUNT": 3000,
    }.items():
        monkeypatch.setattr(f"features.web.alignment.{name}", count)


def measure_distances(directory, segments, galaxies=GALAXIES, is_survey=True, **options):
    """Return the distances, and the notes by their codes."""
    settings = Settings(
        write_galaxies(galaxies, directory / "galaxies.csv", is_survey),
        distances=write_segment_table(segments, directory / "segments.txt"),
        rough_redshifts="none",
        **options,
    )
    catalog = open_catalog(settings)
    return catalog.table["dist_filament"], {note.code: note for note in catalog.notes}


def assert_true_distances(distances, tolerance, segments=SEGMENTS, galaxies=GALAXIES):
    assert distances.notna().mean() > 0.97
    assert (distances - compute_true_distances(segments, galaxies)).abs().max() < tolerance


def test_filaments_in_right_frame_are_unchanged(tmp_path):
    distances, notes = measure_distances(tmp_path, SEGMENTS)
    assert_true_distances(distances, 0.01)
    assert not notes.keys() & {"filament-frame", "fingers-of-god"}


def test_analysis_saved_before_version_3_keeps_its_filaments_unchecked(tmp_path):
    saved = from_json('{"version": 2, "catalog": "galaxies.csv", "distances": "segments.txt"}')
    distances, notes = measure_distances(
        tmp_path, 1.12 * SEGMENTS, filament_frame=saved.filament_frame
    )
    expected = compute_true_distances(1.12 * SEGMENTS, GALAXIES)
    assert distances.count() > 100 and (distances - expected).abs().median() < 0.01
    assert "not checked" in notes["filament-frame"]


@pytest.mark.parametrize(
    ("segments", "description", "tolerance"),
    [
        (1.12 * SEGMENTS, "units of 0.89", 0.2),
        (677.4 * SEGMENTS, "kpc/h", 0.01),
        (convert_cosmology(SEGMENTS, 72, 0.27), "DisPerSE's default", 0.01),
    ],
    ids=["factor", "unit", "cosmology"],
)
def test_filaments_in_wrong_frame_are_rescaled(tmp_path, segments, description, tolerance):
    distances, notes = measure_distances(tmp_path, segments)
    assert_true_distances(distances, tolerance)
    assert description in notes["filament-frame"]


def test_ra_dec_distance_skeleton_is_converted(tmp_path):
    points = np.linspace(*SEGMENTS, 21)
    ends = [to_spherical(part.reshape(-1, 3)) for part in (points[:-1], points[1:])]
    settings = Settings(
        write_galaxies(GALAXIES, tmp_path / "galaxies.csv", True),
        distances=write_segments(np.stack(ends), tmp_path / "skeleton.a.segs"),
        rough_redshifts="none",
    )
    assert_true_distances(open_catalog(settings).table["dist_filament"], 0.01)


def test_periodic_box_is_rescaled_before_wrapping(tmp_path):
    galaxies = draw_galaxies(BOX_SEGMENTS)
    distances, _ = measure_distances(
        tmp_path, 677.4 * (BOX_SEGMENTS - 30), (galaxies - 30) % SIDE, False, box_size=SIDE
    )
    assert_true_distances(distances, 0.01, BOX_SEGMENTS, galaxies)


@pytest.mark.parametrize(
    "segments",
    [draw_segments(seed=5) + SURVEY_CORNER, rotate_points(SEGMENTS, 1)],
    ids=["unrelated", "rotated"],
)
def test_mismatched_filaments_are_refused_unless_frame_is_stated(tmp_path, segments):
    with pytest.raises(InputError, match=r"do not lie on the galaxies.*another survey"):
        measure_distances(tmp_path, segments)
    _, notes = measure_distances(tmp_path, segments, filament_frame="Mpc")
    assert notes["filament-frame"].severity == "warning"


def test_ambiguous_frame_raises_question_that_setting_answers(tmp_path):
    settings = Settings(**write_ambiguous_box(tmp_path))
    with pytest.raises(Question, match="--filament-frame kpc") as error:
        open_catalog(settings)
    answered = replace(settings, **{error.value.setting: next(iter(error.value.choices))})
    assert open_catalog(answered).table["dist_filament"].median() < 1


@pytest.mark.parametrize(
    ("segments", "galaxies"),
    [
        (BOX_SEGMENTS, draw_galaxies(BOX_SEGMENTS, 50)),
        (BOX_SEGMENTS / 20, draw_galaxies(BOX_SEGMENTS) / 20),
        (BOX_SEGMENTS, np.random.default_rng(0).uniform(0, SIDE, (800, 3))),
    ],
    ids=["few", "compact", "unclustered"],
)
def test_uninformative_galaxies_leave_filaments_unchecked(tmp_path, segments, galaxies):
    distances, notes = measure_distances(tmp_path, segments, galaxies, False)
    assert (distances - compute_true_distances(segments, galaxies)).abs().max() < 0.01
    assert "to check the filaments against" in notes["filament-frame"]


@pytest.mark.parametrize("follows_fingers", [False, True])
def test_fingers_are_compressed_unless_filaments_follow_them(tmp_path, follows_fingers):
    centres = SEGMENTS[:, :20].mean(axis=0)
    fingers = centres + np.array([-8, 8])[:, None, None] * normalize_vectors(centres)
    galaxies = np.concatenate([GALAXIES, np.linspace(*fingers, 15).reshape(-1, 3)])
    segments = np.concatenate([SEGMENTS, fingers], axis=1) if follows_fingers else SEGMENTS
    distances, notes = measure_distances(tmp_path, segments, galaxies)
    assert ("fingers-of-god" in notes) != follows_fingers
    assert distances[len(GALAXIES) :].median() < 0.7


def test_fingers_of_god_setting_overrides_real_space_skeleton(shared_data):
    path = shared_data / "nbody" / "5004_0.true.a.NDskl"
    settings = Settings(shared_data / "nbody/5004_0.csv.gz", distances=path, rough_redshifts="none")
    compressed, kept = (
        open_catalog(replace(settings, fingers_of_god=treatment)).table
        for treatment in ("auto", "keep")
    )
    web = from_disperse(path.read_text().splitlines())
    expected = web.distances(kept["ra"], kept["dec"], kept["redshift"])["dist_filament"]
    np.testing.assert_allclose(kept["dist_filament"], expected)
    assert compressed["dist_filament"].median() < 0.9 * expected.median()


@pytest.mark.parametrize(("text", "factor"), [("1.5", 1.5), ("kpc", 1e-3), ("Mpc/h", 1 / 0.6774)])
def test_parse_frame_reads_factor_or_unit(text, factor):
    assert parse_frame(text, "Planck15").factor == pytest.approx(factor)


@pytest.mark.parametrize("text", ["", "0", "-1", "nan", "inf", "kg", "log(Mpc)"])
def test_parse_frame_rejects_invalid_text(text):
    with pytest.raises(InputError, match="filament_frame must be"):
        parse_frame(text, "Planck15")
