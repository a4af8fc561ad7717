"""The choice of a frame for supplied 3-D filaments, from their alignment with the galaxies."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from features.web.alignment import Alignment, Estimate
from features.web.frames import Frame

type Verdict = Literal["fits", "adjusted", "ambiguous", "mismatch", "unchecked"]

# A mean contrast is evidence if it exceeds any one of these pairs of mean and z-score.
GIVEN_THRESHOLDS = ((0.0, 3.5), (0.15, 2.0))  # for the one frame that is given
FITTED_THRESHOLDS = ((0.0, 5.0), (0.2, 3.5))  # for the best of a scan
PLAUSIBLE_THRESHOLDS = ((0.2, 2.0),)
MIN_FITTING_CONTRAST = 0.2  # filaments in their own frame give 0.3 to 0.5
MIN_GAIN, MIN_AMBIGUOUS_GAIN, MIN_GAIN_SIGMAS = 0.05, 0.15, 2.0
MIN_DISPLACED_GAIN, MIN_DISPLACED_SIGMAS = 0.1, 3.0
# Of the contrast at the tips of the fingers of god to that at their centres.
MAX_COMPRESSED_RATIO, MIN_OBSERVED_RATIO, MIN_FINGER_SIGMAS = 0.55, 0.65, 1.5


class FrameFit(NamedTuple):
    """The result of `fit_frame`.

    Attributes
    ----------
    verdict : str
        "fits" or "adjusted" if the given frame or another is right; "ambiguous" if the evidence is
        weak; "mismatch" if no frame fits; "unchecked" if the galaxies are not clustered.
    frame : Frame
        The given frame if it fits, and otherwise the best.
    given, best : Estimate
        The mean contrasts in the given frame, and in `frame`.
    """

    verdict: Verdict
    frame: Frame
    given: Estimate
    best: Estimate


def fit_frame(alignment: Alignment, given: Frame, candidates: Sequence[Frame] | None) -> FrameFit:
    """Find the frame in which filaments lie on the galaxies.

    Parameters
    ----------
    alignment : Alignment
    given : Frame
        It is kept unless another is clearly better.
    candidates : sequence of Frame, or None
        Conventional frames, which are preferred to a fitted factor that is no better. None skips
        the search, and only checks `given`.

    Returns
    -------
    FrameFit
    """
    given_contrasts = alignment.measure_contrasts(given)
    frame, contrasts, peak = given, given_contrasts, given_contrasts
    if candidates is not None:
        frame, contrasts, peak = _search_frames(alignment, candidates)
    given_score, best_score = alignment.summarize(given_contrasts), alignment.summarize(contrasts)
    gain, sigmas = _measure_gain(alignment, given_contrasts, peak)
    is_plausible = _exceeds(best_score, FITTED_THRESHOLDS + PLAUSIBLE_THRESHOLDS)

    verdict: Verdict
    if _exceeds(best_score, FITTED_THRESHOLDS) and gain > MIN_GAIN and sigmas > MIN_GAIN_SIGMAS:
        verdict = "adjusted"
    elif is_plausible and gain > MIN_AMBIGUOUS_GAIN:
        verdict = "ambiguous"
    elif _exceeds(given_score, GIVEN_THRESHOLDS):
        verdict, frame, contrasts, best_score = "fits", given, given_contrasts, given_score
    elif not alignment.is_clustered():
        verdict = "unchecked"
    else:
        is_excluded = given_score.mean + 2 * given_score.error < MIN_FITTING_CONTRAST
        verdict = "mismatch" if is_excluded else "ambiguous"

    displaced = max(alignment.measure_displaced_contrasts(frame), key=np.sum)
    gain, sigmas = _measure_gain(alignment, contrasts, displaced)
    if verdict != "unchecked" and gain > MIN_DISPLACED_GAIN and sigmas > MIN_DISPLACED_SIGMAS:
        verdict = "mismatch"
    return FrameFit(verdict, frame, given_score, best_score)


def choose_finger_treatment(alignment: Alignment, frame: Frame) -> str | None:
    """Return "keep" or "compress" for the galaxies' fingers of god, or None if it is ambiguous.

    Filaments that were traced in redshift space run through the tips of the fingers as well as
    through their centres. Without fingers on the filaments, nothing is compressed.
    """
    tips, centres = alignment.measure_finger_contrasts(frame)
    if centres.z_score < MIN_FINGER_SIGMAS or tips.mean > MIN_OBSERVED_RATIO * centres.mean:
        return "keep"
    return "compress" if tips.mean < MAX_COMPRESSED_RATIO * centres.mean else None


def _search_frames(
    alignment: Alignment, candidates: Sequence[Frame]
) -> tuple[Frame, np.ndarray, np.ndarray]:
    """Return the preferred frame, its contrasts, and those of the frame with the highest total."""
    factor = f"{alignment.fit_factor():.5g}"
    fitted = Frame(factor, float(factor))
    contrasts = alignment.measure_contrasts(fitted)
    scored = [(frame, alignment.measure_contrasts(frame)) for frame in candidates]
    if scored:
        frame, frame_contrasts = max(scored, key=lambda pair: pair[1].sum())
        gain, sigmas = _measure_gain(alignment, frame_contrasts, contrasts)
        if gain < MIN_GAIN and sigmas < MIN_GAIN_SIGMAS:
            return frame, frame_contrasts, max(contrasts, frame_contrasts, key=np.sum)
    return fitted, contrasts, contrasts


def _measure_gain(alignment: Alignment, old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """Return the rise in total contrast as a fraction of the `new` total, and its z-score."""
    gain = (new.sum() - old.sum()) / max(abs(new.sum()), 1e-9)
    return gain, alignment.summarize(new - old).z_score


def _exceeds(estimate: Estimate, thresholds: Sequence[tuple[float, float]]) -> bool:
    return any(estimate.mean > mean and estimate.z_score > sigmas for mean, sigmas in thresholds)
