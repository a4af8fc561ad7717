"""The lesson with real galaxies: a holdout on ECO, which has a mass for every one."""

from typing import Any, NamedTuple


class Lesson(NamedTuple):
    """A lesson's text, and the options of `hold_out` that it sets."""

    introduction: str
    button_label: str
    options: dict[str, Any]
    question: str
    answer: str


HOLDOUT_LESSON = Lesson(
    introduction="Every ECO galaxy has a mass, so the right answers are known. Hide masses at "
    "random, and little changes. But real fits fail for particular galaxies. Suppose that they "
    "failed for the red ones.",
    button_label="Hide half the masses, mostly of red galaxies",
    options={"hide": "MODELU_RCORR", "share": 0.5, "low": False, "hard": False},
    question="Which way will the measured galaxies' mean mass and slope be wrong?",
    answer="Red galaxies are the heavier ones, and they crowd towards filaments. Without them the "
    "mean mass is too low, and the slope on log distance too flat. starmass still sees every "
    "galaxy's colour, size and redshift, so it can put them back. Now hide by stellar mass itself: "
    "no column then tells the whole story, and starmass repairs the mean mass only in part.",
)
