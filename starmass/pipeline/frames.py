"""The stage that checks supplied 3-D filaments against the galaxies, and converts their frame."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from astropy.cosmology import FLRW

from debias import Note
from features import FeatureError
from features.geometry.volume import to_box_positions, to_comoving_positions, wrap_positions
from features.web import SpatialWeb
from features.web.alignment import Alignment, Estimate
from features.web.frame_fit import FrameFit, choose_finger_treatment, fit_frame
from features.web.frames import POSITION_FIELDS, Frame, convert_spherical_web
from starmass.catalog import Question
from starmass.catalog.columns.units import parse_unit
from starmass.catalog.cosmology import get_cosmology
from starmass.errors import InputError
from starmass.runtime.store import StageResult, stage
from starmass.settings.model import Settings

GIVEN_FRAME = "Mpc"
DISPERSE_COSMOLOGY = "72,0.27"  # the defaults of DisPerSE's -cosmo
UNIT_CANDIDATES = ("Mpc/h", "kpc", "kpc/h")
COSMOLOGY_CANDIDATES = ("disperse", "70,0.3", "100,0.3", "100,0.27", "100,0.25")
MISMATCH_CAUSES = (
    "They may belong to another survey, region or snapshot; their axes may be swapped or rotated "
    "(Galactic or supergalactic, not equatorial); or their origin may be shifted."
)
FINGER_CHOICES = {
    "compress": "Compress: traced in real space or on groups",
    "keep": "Keep: traced on the redshifts as observed",
}


class FrameCheck(NamedTuple):
    fit: FrameFit
    is_spherical: bool = False  # whether the file's three coordinates are RA, Dec and distance
    fingers_of_god: str | None = "keep"  # None if it is ambiguous


def parse_frame(text: str, cosmology: str) -> Frame:
    """Read a frame: a factor to Mpc, a unit of length, a cosmology, or "disperse"."""
    try:
        factor = float(text)
    except ValueError:
        try:
            name = DISPERSE_COSMOLOGY if text.lower() == "disperse" else text
            return Frame(text, cosmology=get_cosmology(name))
        except InputError:
            factor, logarithm = parse_unit(text, "Mpc", cosmology) or (0.0, None)
            factor *= not logarithm
    if not 0 < factor < math.inf:
        raise InputError(
            "filament_frame must be auto, a unit of length such as Mpc/h or kpc, a factor above 0, "
            f"a cosmology such as 70,0.3 or WMAP9, or disperse, not {text!r}."
        )
    return Frame(text, factor)


def check_filaments(
    web: StageResult[SpatialWeb],
    positions: StageResult[np.ndarray],
    is_survey: bool,
    settings: Settings,
) -> StageResult[FrameCheck]:
    """Return the frame of `web`, which is not wrapped, for the galaxies' (3, n) `positions`.

    Raises
    ------
    Question
        If the frame or the treatment of fingers of god is ambiguous, and no setting states it.
    InputError
        If the filaments lie on the galaxies in no frame, and no setting states one.
    """
    frame_settings = settings.only("filament_frame", "box_size", "cosmology")
    check = _fit_filaments(web, positions, is_survey, frame_settings)
    fit = check.value.fit
    if settings.filament_frame == "auto" and fit.verdict == "mismatch":
        raise InputError(
            "These filaments do not lie on the galaxies, as given or in any other unit, scale or "
            f"cosmology. {MISMATCH_CAUSES} If these galaxies are expected to avoid them, state the "
            f"frame (--filament-frame {GIVEN_FRAME}) to use them anyway: in the dashboard it is "
            "under More on the Cosmic web page."
        )
    if settings.filament_frame == "auto" and fit.verdict == "ambiguous":
        text = (
            f"The galaxies do not settle the frame of these filaments. {_describe_fit(fit)} "
            "Which frame are they in?"
        )
        choices = {fit.frame.name: _describe_frame(fit.frame), GIVEN_FRAME: "Mpc, as given"}
        raise Question(text, "filament_frame", "filaments", choices)
    if settings.fingers_of_god == "auto" and check.value.fingers_of_god is None:
        text = (
            "These filaments follow the galaxies' fingers of god only in part. Should groups be "
            "compressed along the line of sight before their distances are measured?"
        )
        raise Question(text, "fingers_of_god", "filaments", FINGER_CHOICES)
    return check


@stage
def _fit_filaments(
    web: SpatialWeb, columns: np.ndarray, is_survey: bool, settings: Settings
) -> FrameCheck:
    is_stated, candidates = settings.filament_frame != "auto", None
    given = parse_frame(settings.filament_frame if is_stated else GIVEN_FRAME, settings.cosmology)
    if given.cosmology is not None and not is_survey:
        raise InputError(
            f"In a box, filament_frame must be a unit or a factor, not the cosmology {given.name}."
        )
    if not is_stated:
        names = UNIT_CANDIDATES + COSMOLOGY_CANDIDATES * is_survey
        candidates = [parse_frame(name, settings.cosmology) for name in names]
    positions = _compute_positions(columns, is_survey, settings.box_size, web.cosmology)

    checks = []
    for reading in filter(None, [web, convert_spherical_web(web) if is_survey else None]):
        try:
            alignment = Alignment(reading, positions, is_survey, settings.box_size)
        except FeatureError:  # the galaxies are too few, or fill too small a volume
            return FrameCheck(FrameFit("unchecked", given, Estimate(0, 0), Estimate(0, 0)))
        fit = fit_frame(alignment, given, candidates)
        fingers: str | None = "keep"
        if fit.verdict == "unchecked":
            fit = fit._replace(frame=given, best=fit.given)
        elif fit.verdict != "mismatch" and not web.tracer_kind:
            fingers = choose_finger_treatment(alignment, fit.frame)
        checks.append(FrameCheck(fit, reading is not web, fingers))
    fitting = [check for check in checks if check.fit.verdict not in ("unchecked", "mismatch")]
    return max(fitting, key=lambda check: check.fit.best.z_score, default=checks[0])


def _compute_positions(
    columns: np.ndarray, is_survey: bool, period: float | None, cosmology: FLRW | None
) -> np.ndarray:
    if is_survey:
        return to_comoving_positions(columns[0], columns[1], columns[2], cosmology)
    return to_box_positions(columns[0], columns[1], columns[2], period)


@stage
def convert_filaments(
    web: SpatialWeb, check: FrameCheck, is_survey: bool, settings: Settings
) -> SpatialWeb:
    """Return `web` in the galaxies' frame, with notes on what was changed."""
    fit, notes = check.fit, []
    if check.is_spherical:
        web = convert_spherical_web(web) or web
        notes.append(Note("The filaments' coordinates are read as RA, Dec and distance.", "web"))
    if fit.frame.name != GIVEN_FRAME:
        web = fit.frame.convert_web(web)
    if web.period:
        period = settings.box_size
        wrapped: dict = {
            name: wrap_positions(getattr(web, name), period) for name in POSITION_FIELDS
        }
        web = replace(web, period=period, **wrapped)
    notes += _list_frame_notes(fit, settings.filament_frame != "auto")

    if is_survey and settings.fingers_of_god == "keep":
        web = replace(web, tracer_kind=None)
    elif is_survey and "compress" in (settings.fingers_of_god, check.fingers_of_god):
        web = replace(web, on_sky=True, tracer_kind=web.tracer_kind or "galaxies")
        text = "Groups are compressed along the line of sight before their distances are measured"
        if settings.fingers_of_god == "auto":
            text += (
                ", since these filaments do not follow the fingers of god (--fingers-of-god keep "
                "uses the redshifts as observed)"
            )
        notes.append(Note(f"{text}.", "fingers-of-god"))
    return replace(web, notes=(*web.notes, *notes))


def _list_frame_notes(fit: FrameFit, is_stated: bool) -> list[Note]:
    if fit.verdict == "adjusted":
        text = (
            f"The filaments were rescaled to lie on the galaxies (--filament-frame {GIVEN_FRAME} "
            f"uses them as given). {_describe_fit(fit)}"
        )
    elif fit.verdict == "mismatch":
        text = (
            f"In the stated frame, {_describe_frame(fit.frame)}, the filaments do not lie on the "
            "galaxies, so distances to them may mean nothing."
        )
    elif fit.verdict == "unchecked" and not is_stated:
        text = (
            "The galaxies are too few, too compact or too weakly clustered to check the "
            "filaments against. Those are taken to be in comoving Mpc (--filament-frame states "
            "another unit)."
        )
    else:
        text = f"The filaments are read in the stated frame: {_describe_frame(fit.frame)}."
        return [Note(text, "filament-frame")] * is_stated
    return [Note(text, "filament-frame", "warning")]


def _describe_fit(fit: FrameFit) -> str:
    return (
        f"They score {fit.best.mean:z.2f} when read in {_describe_frame(fit.frame)}, and "
        f"{fit.given.mean:z.2f} as given; unrelated filaments score 0."
    )


def _describe_frame(frame: Frame) -> str:
    if (cosmology := frame.cosmology) is not None:
        label = "DisPerSE's default" if frame.name.lower() == "disperse" else "the"
        return f"{label} cosmology (H0 = {cosmology.H0.value:g}, Ωm = {cosmology.Om0:g})"
    return (
        f"units of {frame.name} Mpc"
        if frame.name[-1].isdigit() and "pc" not in frame.name
        else frame.name
    )
