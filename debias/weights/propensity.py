"""The probability that a row's outcome is observed, from a named learner or any classifier."""

import warnings
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from debias.errors import InferenceError
from debias.linalg.design_matrix import N_FOLDS, DesignMatrix
from debias.linalg.grams import iter_blocks
from debias.solvers.logistic import L1Logistic
from debias.threads import SharedCache, limit_blas_threads
from debias.validation import check_choice
from debias.weights.program import DebiasingProgram

Learner = Any  # one of LEARNERS, or a scikit-learn classifier

MIN_CLASS_SIZE = 2 * N_FOLDS  # with fewer, nothing can be cross-validated
MAX_EXACT_SVM_ROWS = 3_000  # beyond this, Nyström's approximation replaces the kernel
MAX_PROGRAM_BYTES = 300e6  # the Gram matrices cached for the latest learners


class NamedLearner(NamedTuple):
    """A learner that users choose by name.

    Attributes
    ----------
    label : str
    max_rows : int
        It trains on a random subset of a larger sample. The scores affect only the efficiency of
        the weights, so more rows would cost time for a negligible gain.
    build : callable
        Gives the classifier for a design and a number of training rows.
    serial : bool
        Its training amplifies rounding, so BLAS is limited to one thread.
    """

    label: str
    max_rows: int
    build: Callable[[DesignMatrix, int], Any]
    serial: bool = False


def _make_factory(name: str, *args: Any, **params: Any) -> Callable[..., Any]:
    """Return a factory that imports scikit-learn lazily, since the import takes a second."""
    return lambda *_: resolve_name(f"sklearn.{name}")(*args, **params)


def _build_svm(design: DesignMatrix, n: int) -> Any:
    from sklearn import kernel_approximation, pipeline, svm

    kernel = kernel_approximation.Nystroem(gamma=1 / design.X.shape[1], n_components=300)
    is_exact = n <= MAX_EXACT_SVM_ROWS
    return svm.SVC() if is_exact else pipeline.make_pipeline(kernel, svm.LinearSVC(dual=False))


_build_network = _make_factory("neural_network.MLPClassifier", (80, 50), max_iter=1000)
NAMED_LEARNERS = {
    "lr": NamedLearner("L1 logistic", 20_000, lambda design, _: L1Logistic(not design.is_standard)),
    "nb": NamedLearner("Naive Bayes", 20_000, _make_factory("naive_bayes.GaussianNB")),
    "rf": NamedLearner(
        "Random forest", 10_000, _make_factory("ensemble.RandomForestClassifier", 100)
    ),
    "svm": NamedLearner("Support vector machine", 10_000, _build_svm),
    "nn": NamedLearner("Neural network", 5_000, _build_network, serial=True),
}
# A name that ends in "cal" adds sigmoid calibration, which logistic regression does not need.
LEARNERS = (*NAMED_LEARNERS, *(f"{name}cal" for name in NAMED_LEARNERS if name != "lr"))


class PropensityCache:
    """Scores and programs by learner. Known scores (n,), if given, override every learner."""

    def __init__(
        self, design: DesignMatrix, label: np.ndarray, known_scores: np.ndarray | None = None
    ) -> None:
        self.design = design
        self.label = label
        self.known_scores = known_scores
        self._scores = SharedCache()
        self._programs = SharedCache(max(2, int(MAX_PROGRAM_BYTES / (48 * design.X.shape[1] ** 2))))

    def get_scores(self, learner: Learner, held_out: bool = False) -> np.ndarray:
        """P(observed | X) for each row (n,); if `held_out`, from a fit without its fold."""
        if self.known_scores is not None:
            return self.known_scores
        fit_scores = partial(fit_propensity_scores, learner, self.design, self.label)
        fold = self.design.fold

        def cross_fit_scores() -> np.ndarray:
            return np.choose(fold, [fit_scores(np.flatnonzero(fold != f)) for f in range(N_FOLDS)])

        return self._scores.get_or_compute(
            (_get_cache_key(learner), held_out), cross_fit_scores if held_out else fit_scores
        )

    def get_program(self, learner: Learner) -> DebiasingProgram:
        """The debiasing program with a learner's scores."""
        key = _get_cache_key(learner) if self.known_scores is None else None
        return self._programs.get_or_compute(
            key, lambda: DebiasingProgram(self.design, self.get_scores(learner))
        )


def _get_cache_key(learner: Learner) -> Hashable:
    return learner if isinstance(learner, str) else resolve_name("joblib.hash")(learner)


def check_learner(learner: Learner) -> None:
    """Raise InferenceError unless `learner` is one of `LEARNERS` or a classifier."""
    if not hasattr(learner, "fit"):
        check_choice("propensity learner", learner, LEARNERS)


def fit_propensity_scores(
    learner: Learner, design: DesignMatrix, label: np.ndarray, train: np.ndarray | None = None
) -> np.ndarray:
    """P(label | X) for all rows (n,), learnt on the rows `train`; by default on all of them."""
    X = design.X
    train = np.arange(len(X)) if train is None else train
    named = NAMED_LEARNERS[learner.removesuffix("cal")] if isinstance(learner, str) else None
    if named and len(train) > named.max_rows:
        train = np.sort(np.random.default_rng(design.seed).choice(train, named.max_rows, False))
    minority_count = min(label[train].sum(), (~label[train]).sum())
    if minority_count < (MIN_CLASS_SIZE if named else 1):
        return np.full(len(X), label.mean())

    # Single precision hides the rounding that a change of units leaves in the columns.
    precision = np.float32 if design.is_standard else np.float64
    model = named.build(design, len(train)) if named else learner
    if not isinstance(model, L1Logistic):
        model = _prepare_classifier(
            model, design.seed, calibrate=bool(named) and learner.endswith("cal")
        )
    with (
        warnings.catch_warnings(),
        limit_blas_threads() if named and named.serial else nullcontext(),
    ):
        warnings.filterwarnings("ignore", message=".*(converge|Maximum iterations)")
        try:
            model = model.fit(X[train].astype(precision), label[train])
        except ValueError as error:
            raise InferenceError(f"The propensity learner failed: {error}") from error
    parts = [model.predict_proba(X[rows].astype(precision))[:, 1] for rows in iter_blocks(*X.shape)]
    scores = np.concatenate(parts, dtype=np.float64)
    if not (np.isfinite(scores).all() and scores.any()):
        raise InferenceError("The propensity learner gave no usable scores: try another.")
    return scores


def _prepare_classifier(classifier: Any, seed: int, calibrate: bool) -> Any:
    """Return a clone that has `predict_proba`, with each unset `random_state` set to `seed`."""
    from sklearn.base import clone
    from sklearn.calibration import CalibratedClassifierCV

    model = clone(classifier)
    unset = [key for key, value in model.get_params().items() if value is None]
    model.set_params(**{key: seed for key in unset if key.endswith("random_state")})
    if hasattr(model, "predict_proba") and not calibrate:
        return model
    return CalibratedClassifierCV(model, method="sigmoid", cv=N_FOLDS, ensemble=calibrate)
