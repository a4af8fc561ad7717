import cvxpy as cp
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Lasso

from debias.comparators import COMPARATORS, Comparator
from debias.comparators.base import compute_quantile_penalty
from debias.comparators.nodewise import NodewiseLasso
from debias.errors import InferenceError

M, D = 60, 70


Z = stats.norm.ppf(0.975)


UNITS = np.eye(D)[[0, 1, 30]]


def simulate_data(n=M, d=D, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X[:, 1:] += 0.7 * X[:, :-1]
    X /= np.sqrt(np.mean(X**2, axis=0))
    return X, X[:, :3] @ [3.0, 1.0, 2.0] + 0.5 * rng.normal(size=n)


def fit_reference_lasso(X, y, alpha):
    return Lasso(alpha, fit_intercept=False, tol=1e-12, max_iter=100_000).fit(X, y).coef_


def fit_reference_scaled_lasso(X, y, penalty):
    sigma = 1.0
    for _ in range(80):
        coef = fit_reference_lasso(X, y, penalty * sigma)
        sigma = np.sqrt(np.mean((y - X @ coef) ** 2))
    return coef, sigma


def assert_contrast_matches(name, X, y, queries, estimate, half_width):
    interval = Comparator(name, standardize=False).fit(X, y).contrast(queries)
    np.testing.assert_allclose(interval.estimate, estimate, atol=2e-5)
    np.testing.assert_allclose(interval.upper - interval.estimate, half_width, atol=2e-5)


@pytest.mark.slow
def test_refit_matches_least_squares_on_lasso_support():
    X, y = simulate_data()
    support = fit_reference_scaled_lasso(X, y, np.sqrt(2 * np.log(D) / M))[0] != 0
    coef, (squares,), *_ = np.linalg.lstsq(X[:, support], y)
    x, df = np.linspace(1, 2, D), M - support.sum()
    error = np.sqrt(
        squares / df * x[support] @ np.linalg.solve(X[:, support].T @ X[:, support], x[support])
    )
    assert_contrast_matches("refit", X, y, x, x[support] @ coef, stats.t.ppf(0.975, df) * error)


def test_refit_notes_zero_width_interval():
    interval = Comparator("refit").fit(*simulate_data()).contrast(np.eye(D)[30])
    assert (interval.estimate, interval.lower, interval.upper, interval.p_value) == (0, 0, 0, 1)
    assert "no width" in interval.notes[0]


@pytest.mark.slow
def test_dl_jav_matches_cvxpy():
    m, d = 75, 40
    X, y = simulate_data(m, d)
    X[:, 20:] += 3 * X[:, [0]]
    X = X / np.sqrt(np.mean(X**2, axis=0))
    gram, mu = X.T @ X / m, 2 * np.sqrt(np.log(d) / m)
    max_imbalance = np.abs(gram - np.eye(d)).max(axis=1)
    inverse = cp.Variable((d, d))
    balance = cp.abs(inverse @ gram - np.eye(d)) <= mu
    cp.Problem(cp.Minimize(cp.sum_squares(inverse @ X.T) / m), [balance]).solve(
        cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12
    )
    is_diagonal = mu >= max_imbalance / (1 + max_imbalance)
    assert 0 < is_diagonal.sum() < d
    inverse = np.where(is_diagonal[:, None], np.diag(1 / (1 + max_imbalance)), inverse.value)

    penalty = np.sqrt(stats.norm.ppf(1 - 0.1 / d) / m)
    coef = fit_reference_scaled_lasso(X, y, penalty)[0]
    coef = coef + inverse @ X.T @ (y - X @ coef) / m
    variance = np.diag(inverse @ gram @ inverse.T) / m
    scores = coef / np.sqrt(variance)
    is_noise = np.abs(scores) < 3 * 1.4826 * np.median(np.abs(scores - np.median(scores)))
    sigma = np.sqrt(np.sum(coef[is_noise] ** 2) / variance[is_noise].sum())
    largest = -np.sort(-np.abs(inverse @ gram - np.eye(d)))[:, : np.sum(~is_noise) - 1]
    half_width = Z * sigma * np.sqrt(variance) + sigma * penalty * np.linalg.norm(largest, axis=1)
    assert_contrast_matches("dl-jav", X, y, np.eye(d), coef, half_width)


def test_dl_vdg_matches_scikit_learn_nodewise_residuals():
    X, y = simulate_data()
    coef, sigma = fit_reference_scaled_lasso(X, y, compute_quantile_penalty(M, D))
    penalty, estimate, half_width = NodewiseLasso(X, centred=False).penalty, [], []
    for j in UNITS.argmax(axis=1):
        others = np.delete(X, j, axis=1)
        z = X[:, j] - others @ fit_reference_lasso(others, X[:, j], penalty)
        estimate.append(coef[j] + z @ (y - X @ coef) / (z @ X[:, j]))
        half_width.append(Z * sigma * np.linalg.norm(z) / (z @ X[:, j]))
    assert_contrast_matches("dl-vdg", X, y, UNITS, estimate, half_width)


@pytest.mark.parametrize("n", [M, 100])
def test_r_proj_matches_closed_form(n):
    X, y = simulate_data(n)
    coef, sigma = fit_reference_scaled_lasso(X, y, compute_quantile_penalty(n, D))
    ridge, projection = np.linalg.solve(X.T @ X + np.eye(D), X.T), np.linalg.pinv(X) @ X
    diagonal = np.diag(projection)
    off = projection - np.diag(diagonal)
    half_width = Z * sigma * np.linalg.norm(ridge, axis=1)
    half_width += np.abs(off).max(axis=1) * (np.log(D) / n) ** 0.45
    assert_contrast_matches(
        "r-proj", X, y, np.eye(D), (ridge @ y - off @ coef) / diagonal, half_width / diagonal
    )


@pytest.mark.parametrize("name", COMPARATORS)
def test_comparator_data_modes_match_equivalent_oracle_fits(name):
    X, y = simulate_data(90)
    scores = np.linspace(0.3, 1, 90)
    is_observed = np.random.default_rng(1).random(90) < scores
    y_missing, root = np.where(is_observed, y, np.nan), np.sqrt(scores[is_observed])

    def compute_upper(data, X, y):
        return Comparator(name, data, standardize=False).fit(X, y, scores).contrast(UNITS).upper

    np.testing.assert_allclose(
        compute_upper("complete", X, y_missing),
        compute_upper("oracle", X[is_observed], y[is_observed]),
    )
    scaled = compute_upper("oracle", X[is_observed] / root[:, None], y[is_observed] / root)
    np.testing.assert_allclose(compute_upper("ipw", X, y_missing), scaled)
    fit = Comparator(name).fit(X, y_missing)
    np.testing.assert_allclose(
        fit.with_outcome(y_missing**2).mean_at(X[:2]).upper,
        Comparator(name).fit(X, y_missing**2).mean_at(X[:2]).upper,
    )


@pytest.mark.parametrize("data", ["complete", "ipw"])
@pytest.mark.parametrize("name", COMPARATORS)
def test_standardized_comparator_is_equivariant_with_singular_columns(name, data):
    X, y = simulate_data(120)
    X[:, 10], X[:, 11] = 4.0, X[:, 12] + X[:, 13]
    scores, scale = np.linspace(0.3, 1, 120), np.geomspace(1e-3, 1e3, D)
    original = Comparator(name, data).fit(X, y, scores).mean_at(X[:3])
    transformed = (
        Comparator(name, data).fit(X * scale + 5, 100 * y + 11, scores).mean_at(X[:3] * scale + 5)
    )
    np.testing.assert_allclose(transformed.lower, 100 * original.lower + 11, rtol=1e-5)
    truth = X[:3, :3] @ [3.0, 1.0, 2.0]
    assert np.all(np.abs(original.estimate - truth) < 4 * original.std_error)


@pytest.mark.parametrize("name", COMPARATORS)
def test_comparator_fits_single_column(name):
    X = simulate_data(200)[0]
    interval = Comparator(name).fit(X[:, :1], 2 * X[:, 0] + X[:, 40]).contrast([1.0])
    assert interval.lower < 2 < interval.upper < 2.4


def test_comparator_errors_name_their_cause():
    X, y = simulate_data()
    y_missing = np.where(np.arange(M) < 4, y, np.nan)
    for call, cause in [
        (lambda: Comparator("ols"), "choose from refit"),
        (lambda: Comparator("refit", "oracle").fit(X, y_missing), "every outcome"),
        (lambda: Comparator("refit").fit(X, y_missing), "at least 5 are"),
        (lambda: Comparator("refit", "ipw").fit(X, y), "propensity_scores"),
        (lambda: Comparator("refit", "ipw").fit(X, y, np.linspace(0, 1, M)), "propensity of 0"),
        (lambda: Comparator("refit").fit(X, 0 * y), "the same"),
        (lambda: Comparator("refit").fit(0 * X, y), "No column varies"),
        (lambda: Comparator("refit").fit(X, y).with_outcome(y_missing), "same rows"),
        (lambda: Comparator("refit").fit(X, y).contrast([1.0]), "shape"),
        (lambda: Comparator("dl-vdg").fit(np.ones((9, 5001)), y[:9]), "at most 5000 columns"),
    ]:
        with pytest.raises(InferenceError, match=cause):
            call()
