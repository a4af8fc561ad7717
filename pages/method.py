"""How the intervals are made."""

import streamlit as st

from starmass import ui

ui.start_page(
    "Method",
    "starmass follows Zhang, Giessing & Chen, [*Efficient Inference on High-Dimensional Linear "
    "Models with Missing Outcomes*](https://arxiv.org/abs/2309.06429), Electronic Journal of "
    "Statistics 20(2), 2026. Log mass $Y$ is taken to be "
    r"linear in many features $X$, and is seen for $m$ of the $n$ galaxies, where $R = 1$. Every "
    r"question is a vector $x$, and its answer is $x^\top\beta$. These four steps are the `paper` "
    "recipe; the default, `standard`, builds on them.",
)

STEPS = [
    (
        "1. Make a first guess",
        "A scaled Lasso fits the galaxies that have a mass. It copes with hundreds of features by "
        "shrinking them, which biases it, and it comes with no error bar.",
        r"\hat\beta = \arg\min_\beta \frac{1}{2m} \sum_{R_i = 1} (Y_i - X_i^\top\beta)^2"
        r" + \lambda\lVert\beta\rVert_1",
    ),
    (
        "2. Learn who is missing",
        "A classifier, the **learner**, gives each galaxy's chance of having a mass. "
        "Galaxies without one take part from here on.",
        r"\hat\pi_i = P(R_i = 1 \mid X_i)",
    ),
    (
        "3. Find the weights",
        "Take the least noisy weights that make the sample look like the question, to within γ. "
        "A smaller γ leaves less bias and more variance; a **rule** picks it by cross-validation.",
        r"\begin{gathered} \min_w \textstyle\sum_i \hat\pi_i w_i^2 \quad \text{such that} \\"
        r"\bigl\lVert x - n^{-1/2}\textstyle\sum_i w_i\hat\pi_i X_i \bigr\rVert_\infty \le \gamma/n"
        r"\end{gathered}",
    ),
    (
        "4. Correct the guess",
        "The weighted residuals undo the shrinkage. What is left is close to normal, which gives "
        "the interval and the p-value.",
        r"x^\top\hat\beta + n^{-1/2} \sum_i w_i R_i (Y_i - X_i^\top\hat\beta)",
    ),
]
for pair in (STEPS[:2], STEPS[2:]):
    for (title, description, formula), column in zip(pair, st.columns(2), strict=True):
        with column.card(title):
            st.markdown(description)
            st.latex(formula)

st.subheader("Shuffled skies", anchor=False)
st.markdown(
    "Rich groups hold heavy galaxies, and they also shape the filaments that are traced through "
    "them. That alone makes a slope. So wherever starmass traces the web, it lets whole groups "
    "exchange positions at the same distance from us, traces the web again, and repeats the fit. "
    "These shuffled skies are the **null**: on them, mass cannot depend on the web. The filament "
    "test reports the **excess**, the measured slope less their mean, and its interval allows for "
    "their scatter. A catalogue's own distances and uploaded filaments cannot be shuffled, so "
    "they give the measured slope alone. The sixth lesson shows the idea at work."
)

recipe_column, assumptions_column = st.columns(2, gap="medium")
recipe_column.subheader("What the standard recipe adds", anchor=False)
recipe_column.markdown("""
- **An intercept and scaled features**, so that no answer depends on units.
- **A floor for the `1se` rule**, below which a smaller γ adds noise and removes no bias.
- **Exact balance** on the features that the Lasso keeps, on the question itself, and on the main
  factors that the features share. Most bias hides there.
- **Errors from each galaxy's leave-one-out residual**, since faint galaxies scatter more. They are
  widened for the Lasso's search and for many small effects, and the interval uses Student's t.
- **Patches of sky** in the filament test, since neighbours can share an error.
- **A distribution** for one galaxy's own mass, calibrated on galaxies held out of the fit.
""")
assumptions_column.subheader("What it assumes", anchor=False)
assumptions_column.markdown("""
- **Missing at random.** Given its features, a galaxy's mass has no bearing on whether it was
  measured. The data cannot confirm this; the Robustness page shows what a departure would do.
- **The features can describe the mean mass**, and few of them matter much.
- **Independent galaxies**, or in the filament test, independent patches of sky.
- **The catalogue's mass scale.** An error that every catalogue mass shares is in no interval.
- **No claim of cause.** A slope says that mass and distance go together, not why.
""")
st.caption(
    "The paper's catalogue comes from the Sloan Digital Sky Survey (DR16), with stellar masses "
    "from Firefly and filaments traced by the paper's authors."
)
