"""DebiasedRegression against reference implementations, and its invariances."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.model_selection import KFold

from debias import RULES, DebiasedRegression
from debias.errors import InfeasibleError
from debias.solvers import homotopy
from debias.solvers.primal import solve_primal
from debias.solvers.scaled_lasso import fit_scaled_lasso


def get_bounds(interval):
    return np.array([interval.estimate, interval.lower, interval.upper])


def test_paper_recipe_matches_reference_implementation(make_regression_data):
    X, y, scores = make_regression_data(60, 12)
    x, is_observed, grid = np.eye(12)[0], ~np.isnan(y), np.linspace(0.001, 1, 11)
    losses = np.empty((11, 5))
    for f, (train, test) in enumerate(KFold(5, shuffle=True, random_state=3).split(X)):
        for i, g in enumerate(grid):
            ell = solve_primal(X[train], scores[train], x, g)
            square = np.mean(scores[test] * (X[test] @ ell) ** 2) / 4
            losses[i, f] = square + x @ ell + g * np.abs(ell).sum()
    w = -X @ solve_primal(X, scores, x, grid[losses.mean(axis=1).argmin()]) / (2 * np.sqrt(60))
    coef, sigma = fit_scaled_lasso(X[is_observed], y[is_observed])

    model = DebiasedRegression(rule="min-cv", recipe="paper", grid=grid, random_state=3)
    interval = model.fit(X, y, scores).contrast(x)
    estimate = coef[0] + np.nansum(w * (y - X @ coef)) / np.sqrt(60)
    assert interval.estimate == pytest.approx(estimate, abs=1e-6)
    assert interval.std_error == pytest.approx(sigma * np.sqrt(scores @ w**2 / 60), abs=1e-6)
    assert interval.upper - interval.estimate == pytest.approx(1.959964 * interval.std_error)


def test_contrast_matches_hc3_least_squares_at_tiny_gamma(
    make_regression_data,
):
    X = make_regression_data(2000, 4)[0]
    y = X @ [1, 2, 3, 4] + np.random.default_rng(1).normal(size=2000) * (0.2 + abs(X[:, 0]))
    Z = np.column_stack([np.ones(2000), X])
    inverse = np.linalg.pinv(Z)
    residuals = (y - Z @ (inverse @ y)) / (1 - np.einsum("ij,ji->i", Z, inverse))
    interval = DebiasedRegression(gamma=1e-6).fit(X, y).contrast(np.eye(4))
    np.testing.assert_allclose(interval.estimate, (inverse @ y)[1:], rtol=1e-8)
    np.testing.assert_allclose(
        interval.std_error, np.sqrt(inverse**2 @ residuals**2)[1:], rtol=1e-6
    )


def test_contrast_with_groups_matches_delete_one_group_jackknife(make_regression_data):
    X = make_regression_data(400, 3)[0]
    rng, groups = np.random.default_rng(2), np.arange(400) // 25
    y = X @ [1, 2, 3] + rng.normal(size=400) + rng.normal(size=16)[groups]
    Z = np.column_stack([np.ones(400), X])
    slopes = [np.linalg.lstsq(Z[groups != g], y[groups != g])[0][1] for g in range(-1, 16)]
    interval = DebiasedRegression().fit(X, y).contrast([1, 0, 0], groups=groups.astype(str))
    assert interval.std_error == pytest.approx(np.linalg.norm(np.subtract(slopes, slopes[0])))


@pytest.mark.parametrize("recipe", ["standard", "paper"])
def test_path_and_cvxpy_solvers_agree(make_regression_data, recipe):
    X, y, scores = make_regression_data(60, 15)
    fit = DebiasedRegression(recipe=recipe, grid=[0.02, 0.1, 0.3, 0.6]).fit(X, y, scores)
    np.testing.assert_allclose(
        get_bounds(fit.using(solver="cvxpy").mean_at(X[0])),
        get_bounds(fit.mean_at(X[0])),
        atol=1e-6,
    )


@pytest.mark.parametrize("learner", ["lr", "nb", "rf"])
@pytest.mark.parametrize("shape", [(200, 25), (60, 150)])
def test_estimates_are_invariant_to_units_and_row_order(make_regression_data, learner, shape):
    X, y, _ = make_regression_data(*shape)
    X[:, -1], X[5:10] = X[:, -1] > 0.5, X[:5]
    rng, (n, d) = np.random.default_rng(4), shape
    scale = 10 ** rng.uniform(-6, 6, d) * rng.choice([-1, 1], d)
    shift, order = scale * rng.normal(size=d) * 100, rng.permutation(n)
    X_transformed, unit = X * scale + shift, np.eye(d)[0]
    first = DebiasedRegression(learner).fit(X, y)
    second = DebiasedRegression(learner).fit(X_transformed[order], 1e9 * y[order] - 4e11)
    for method in ("mean_at", "prediction_at"):
        interval = get_bounds(getattr(second, method)(X_transformed[:3]))
        np.testing.assert_allclose(
            (interval + 4e11) / 1e9, get_bounds(getattr(first, method)(X[:3])), atol=1e-6
        )
    np.testing.assert_allclose(
        get_bounds(second.contrast(unit * scale)) / 1e9, get_bounds(first.contrast(unit)), atol=1e-6
    )
    np.testing.assert_allclose(
        get_bounds(second.slope(X[order, 2])) / 1e9, get_bounds(first.slope(X[:, 2])), atol=1e-6
    )


def test_mean_at_ignores_constant_column(make_regression_data):
    X, y, _ = make_regression_data()
    padded = np.insert(X, 4, 7.0, axis=1)
    np.testing.assert_allclose(
        get_bounds(DebiasedRegression().fit(padded, y).mean_at(padded[:2])),
        get_bounds(DebiasedRegression().fit(X, y).mean_at(X[:2])),
    )


@pytest.mark.parametrize("shape", [(200, 25), (60, 150)])
def test_without_and_own_rows_exclude_outcome(make_regression_data, shape):
    X, y, scores = make_regression_data(*shape)
    row = np.flatnonzero(~np.isnan(y))[3]
    fits = [
        DebiasedRegression().fit(X, np.where(np.arange(len(y)) == row, value, y), scores)
        for value in (y[row], 60.0, np.nan)
    ]
    for method in ("mean_at", "prediction_at"):
        truth = getattr(fits[2], method)(X[row])
        for fit in fits[:2]:
            np.testing.assert_allclose(
                get_bounds(getattr(fit.without(row), method)(X[row])), get_bounds(truth), atol=1e-7
            )
    batch = fits[1].mean_at(X[[row, row]], own_rows=[row, -1]).estimate
    assert batch[0] == pytest.approx(fits[2].mean_at(X[row]).estimate)
    assert batch[1] > batch[0] + 1


def test_mean_at_is_independent_of_call_order_and_concurrency(make_regression_data):
    X, y, _ = make_regression_data(150, 60)
    queries = [(rule, row) for rule in RULES for row in range(4)]

    def estimate_mean(fit, rule, row):
        return get_bounds(fit.using(rule=rule).mean_at(X[row]))

    sequential = [estimate_mean(DebiasedRegression().fit(X, y), *query) for query in queries]
    shared = DebiasedRegression().fit(X, y)
    with ThreadPoolExecutor(6) as pool:
        concurrent = list(pool.map(lambda query: estimate_mean(shared, *query), queries[::-1]))
    np.testing.assert_array_equal(concurrent[::-1], sequential)
    np.testing.assert_allclose(
        get_bounds(shared.using(rule=RULES[0]).mean_at(X[:4])).T, sequential[:4]
    )
    np.testing.assert_array_equal(
        estimate_mean(pickle.loads(pickle.dumps(shared)), *queries[5]), sequential[5]
    )


def test_using_and_with_outcome_reuse_cross_validation(make_regression_data, monkeypatch):
    X, y, _ = make_regression_data()
    calls, original = [], homotopy.cross_validate
    monkeypatch.setattr(homotopy, "cross_validate", lambda *a: calls.append(1) or original(*a))
    fit = DebiasedRegression().fit(X, y)
    first = fit.mean_at(X[0])
    fit.using(rule="min-cv").mean_at(X[0])
    assert fit.with_outcome(2 * y).mean_at(X[0]).estimate == pytest.approx(2 * first.estimate)
    assert len(calls) == 1


def test_fit_copies_input_arrays(make_regression_data):
    X, y, scores = make_regression_data()
    for recipe in ("standard", "paper"):
        copies = X.copy(), y.copy(), scores.copy()
        fit = DebiasedRegression(recipe=recipe).fit(*copies)
        for array in copies:
            array[:] = 0.5
        assert (
            fit.mean_at(X[0]).estimate
            == DebiasedRegression(recipe=recipe).fit(X, y, scores).mean_at(X[0]).estimate
        )


@pytest.mark.slow
def test_contrast_handles_very_wide_design(make_regression_data):
    X, y, _ = make_regression_data(200, 20_000)
    interval = DebiasedRegression().fit(X, y).contrast(np.eye(1, 20_000)[0])
    assert interval.lower < 2 < interval.upper < interval.lower + 1.5


def test_infeasible_gamma_error_reports_smallest_feasible_value(make_regression_data):
    X, y, _ = make_regression_data(40, 100)
    with pytest.raises(InfeasibleError, match=r"γ/n = 0.0001 is infeasible.*smallest feasible"):
        DebiasedRegression(gamma=1e-4).fit(X, y).mean_at(np.eye(100)[0] * 9)
