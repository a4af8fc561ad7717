"""Six lessons on simulated galaxies."""

import streamlit as st

from starmass import ui
from starmass.lessons import STEPS, lesson
from starmass.ui.text import SIMULATED_BADGE

STEP_NAMES = list(STEPS)

ui.start_page(
    "Lessons",
    f"{SIMULATED_BADGE} Why the method is needed and how it works, in six steps. The galaxies are "
    "made up, so the truth is known: it is the grey dashed line.",
)
name = st.segmented_control(
    "Step",
    STEP_NAMES,
    default=STEP_NAMES[0],
    format_func=lambda option: f"{STEP_NAMES.index(option) + 1}. {STEPS[option].title}",
    required=True,
    label_visibility="collapsed",
    **ui.bind_view("learn.step"),
)
step = STEPS[name]
st.markdown(step.introduction)
plot_column, text_column = st.columns([3, 2], gap="large")

with plot_column:  # keeps the slider next to its plot on narrow screens
    value = st.select_slider(
        step.control_label,
        step.values,
        step.default,
        format_func="{:g}".format,
        help=step.help,
        **ui.bind_view(f"learn.{name}"),
    )
    result = ui.run_analysis(lesson, step=name, value=value)
    ui.render_figure_or_table(result, name=f"learn_{name}")
    st.caption(f"Simulated: {result.sample_description}")

with text_column:
    st.markdown(result.sentence)
    st.info(step.conclusion, icon=":material/lightbulb:")
    st.expander(step.question, icon=":material/help:").markdown(step.answer)
    for next_name in STEP_NAMES[STEP_NAMES.index(name) + 1 :][:1]:
        st.button(
            f"Next: {STEPS[next_name].title}",
            type="primary",
            icon=":material/arrow_forward:",
            on_click=ui.set_view_value,
            args=("learn.step", next_name),
        )
