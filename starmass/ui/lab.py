"""The simulation lab's controls."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import streamlit as st

from debias import LEARNERS, RECIPES, RULES
from debias.comparators import COMPARATORS, DATA_MODES
from starmass.estimation.methods import format_method_codes
from starmass.settings.model import STUDY_GROUPS, Settings
from starmass.settings.saved import strip_local_paths
from starmass.simulation import designs
from starmass.simulation.methods import FIXED_PROPENSITIES
from starmass.ui import state

CATALOG_SOURCE = "The current catalogue"
SIZES = {"Teaching size": (300, 350), "The paper's size": (900, 1000)}
TARGET_GALAXY_COUNT = 10

# For each field of Design: the label, the choices and the help.
DESIGN_WIDGETS: dict[str, tuple[str, Iterable[str], str]] = {
    "betas": (
        "True β",
        designs.BETAS,
        "**sparse**: five entries of √5. **dense**: ∝ 1/√k. **pseudo-dense**: ∝ 1/k. "
        "**-signed**: each run draws random signs.",
    ),
    "queries": (
        "Query x",
        designs.QUERIES,
        "The target is xᵀβ. **x0**: the first coefficient. **x1**: a mix of five. **x2**: the "
        "hundredth. **x3**: 1/k. **x4**: 1/k². **x5**: all alike, which is the hardest.",
    ),
    "covariance": (
        "Covariance",
        designs.COVARIANCES,
        "How the columns correlate. **circulant**: 0.1 with ten neighbours. **toeplitz**: 0.9 to "
        "the power of their distance. **equicorrelated**: 0.8 with every other. "
        "**factors**: three hidden causes drive most of every column.",
    ),
    "noises": (
        "Noise",
        designs.NOISES,
        "Each has variance 1, but for **t₂**, whose variance is infinite. **varying** grows with "
        "the size of the first column.",
    ),
    "missingness": (
        "Missing outcomes",
        ("mar", "mcar", "nonlinear"),
        "**at random**: the chance depends on two columns. **wholly**: 30%, whatever the row. "
        "**nonlinear**: it depends on products of eight columns, so a logistic learner is wrong.",
    ),
    "columns": (
        "Columns",
        designs.COLUMN_TRANSFORMS,
        "The distribution of each column. The paper tried **gaussian** only.",
    ),
}
CHOICE_LABELS = {"mar": "at random", "mcar": "wholly at random", "t2": "Student's t₂"}
ADVANCED_WIDGETS = {
    "learner": ("Learner", "**true** is the real chance, and **constant** one for all rows."),
    "rule": ("Rule for γ", "How cross-validation picks the imbalance that the weights may leave."),
    "data": ("The comparators' rows", "**ipw** weights the complete ones; **oracle** has all."),
}


def render_simulation_controls() -> tuple[Settings, dict[str, Any]] | None:
    """Return the selected settings and options, or None until Run is pressed for them."""
    source = st.segmented_control(
        "Design",
        [*SIZES, CATALOG_SOURCE],
        default=next(iter(SIZES)),
        required=True,
        format_func=lambda name: (
            name + (" ({} × {})".format(*SIZES[name]) if name in SIZES else "")
        ),
        help="Rows × columns. Published values exist at the paper's size only. With the catalogue, "
        "a ridge fit to its masses is the truth, and the residuals get random signs.",
        **state.bind_view("lab.source"),
    )
    design = {}
    if source != CATALOG_SOURCE:
        for column, (name, (label, choices, help_text)) in zip(
            st.columns(6), DESIGN_WIDGETS.items(), strict=True
        ):
            design[name] = column.selectbox(
                label,
                list(choices),
                format_func=lambda code: CHOICE_LABELS.get(code, code),
                help=help_text,
                **state.bind_view(f"lab.{name}"),
            )
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        method_names = st.pills(
            "Methods",
            RECIPES + COMPARATORS,
            default=[*RECIPES, "refit"],
            selection_mode="multi",
            wrap=True,
            format_func=format_method_codes,
            help="**Debiased** is this program's default, beside the recipe as published. The "
            "others drop the rows with no outcome, unless More says otherwise.",
            **state.bind_view("lab.methods"),
        )
        with st.popover("More", icon=":material/tune:"):
            learner, rule, data, runs, seed = _render_advanced_controls(source != CATALOG_SOURCE)
        button_container = st.container(width="content")
    settings = state.get_settings().only(*STUDY_GROUPS if source == CATALOG_SOURCE else ["level"])
    options = {"runs": runs, "data": [data], "recipes": [n for n in RECIPES if n in method_names]}
    if source == CATALOG_SOURCE:
        options |= {"catalog": settings.catalog, "galaxies": TARGET_GALAXY_COUNT}
    else:
        options |= dict(zip("nd", SIZES[source], strict=True)) | design
        options |= {name: [design[name]] for name in ("betas", "noises", "queries")}
    comparators = tuple(name for name in COMPARATORS if name in method_names)
    overrides = {"learners": learner, "rules": rule, "comparators": comparators, "seed": seed}
    request = replace(settings, **overrides), options
    # The URL stores a hash of the request, so a finished simulation survives a reload.
    public_request = (strip_local_paths(request[0]).changes(), options | {"catalog": source})
    fingerprint = hashlib.sha256(repr(public_request).encode()).hexdigest()[:8]
    button_container.button(
        "Run",
        type="primary",
        icon=":material/play_arrow:",
        disabled=not options["recipes"] and not comparators,
        on_click=state.set_view_value,
        args=("lab.ran", fingerprint),
    )
    return request if dict(state.get_settings().view).get("lab.ran") == fingerprint else None


def _render_advanced_controls(has_true_propensities: bool) -> list[Any]:
    """Return the learner, the rule, the comparators' data, the runs and the seed."""
    learners = [
        *LEARNERS,
        *(name for name in FIXED_PROPENSITIES if has_true_propensities or name != "true"),
    ]
    choices = {"learner": learners, "rule": sorted(RULES), "data": DATA_MODES}
    return [
        *(
            st.selectbox(
                ADVANCED_WIDGETS[key][0],
                options,
                format_func=format_method_codes,
                help=ADVANCED_WIDGETS[key][1],
                **state.bind_view(f"lab.{key}"),
            )
            for key, options in choices.items()
        ),
        st.number_input(
            "Runs", 10, 1000, 200, 50, help="Data sets to draw.", **state.bind_view("lab.runs")
        ),
        st.number_input(
            "Seed", 0, 2**32 - 1, help="Fixes every draw.", **state.bind_view("lab.seed")
        ),
    ]
