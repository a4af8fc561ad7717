"""The paper's simulated designs, and variations on them that it did not try."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import fft, special

from starmass.errors import InputError
from starmass.settings.model import check_choices
from starmass.simulation.draws import Outcome, Replicate, create_rng

MIN_DESIGN_ROWS, MIN_DESIGN_COLUMNS, MAX_DESIGN_CELLS = 20, 12, 100_000_000
SIGNED_SUFFIX = "-signed"  # after the name of a β: each run gives its entries random signs


def _correlate_circulant(Z: np.ndarray) -> np.ndarray:
    d = Z.shape[1]
    first_row = np.zeros(d)
    first_row[0], first_row[1:6], first_row[-5:] = 1.0, 0.1, 0.1
    return fft.irfft(fft.rfft(Z) * np.sqrt(fft.rfft(first_row).real), d)


def _correlate_toeplitz(Z: np.ndarray) -> np.ndarray:
    columns = np.multiply(Z.T, np.sqrt(1 - 0.9**2), order="C")
    columns[0] = Z[:, 0]
    for j in range(1, len(columns)):
        columns[j] += 0.9 * columns[j - 1]
    return np.ascontiguousarray(columns.T)


def _correlate_equally(Z: np.ndarray) -> np.ndarray:
    minor_scale, major_scale = np.sqrt(1 - 0.8), np.sqrt(1 + 0.8 * (Z.shape[1] - 1))
    return minor_scale * Z + (major_scale - minor_scale) * Z.mean(axis=1, keepdims=True)


def _correlate_by_factors(Z: np.ndarray) -> np.ndarray:
    """Three factors with cosine loadings carry about 70% of the variance."""
    d = Z.shape[1]
    axes = np.linalg.qr(np.cos(np.outer(np.arange(d), [0.1, 0.7, 2.3]))).Q
    return np.sqrt(0.3) * Z + (Z @ axes * (np.sqrt(0.3 + 0.7 * d / 3) - np.sqrt(0.3))) @ axes.T


def _compute_nonlinear_propensity(X: np.ndarray) -> np.ndarray:
    total, squares = X[:, :8].sum(axis=1), np.sum(X[:, :8] ** 2, axis=1)
    return special.ndtr(-4 + total + (total**2 + squares) / 2)


def _scale_to_norm_five(beta: np.ndarray) -> np.ndarray:
    return 5 * beta / np.linalg.norm(beta)


Transform = Callable[[np.ndarray], np.ndarray]

# Each turns independent normal columns into correlated ones, in O(nd) or O(nd log d).
COVARIANCES: dict[str, Transform] = {
    "circulant": _correlate_circulant,
    "toeplitz": _correlate_toeplitz,
    "equicorrelated": _correlate_equally,
    "factors": _correlate_by_factors,
}
# Each keeps a mean of 0 and a variance of 1.
COLUMN_TRANSFORMS: dict[str, Transform] = {
    "gaussian": lambda X: X,
    "binary": lambda X: ((special.ndtri(0.7) < X) - 0.3) / np.sqrt(0.21),
    "skewed": lambda X: -special.log_ndtr(-X) - 1,  # exponential
}
MISSINGNESS: dict[str, Transform] = {
    "mcar": lambda X: np.full(len(X), 0.7),
    "mar": lambda X: special.expit(1 - X[:, 6] + X[:, 7]),
    "nonlinear": _compute_nonlinear_propensity,
}
# These two are functions of the index k = 1, …, d.
BETA_SHAPES: dict[str, Transform] = {
    "sparse": lambda k: np.sqrt(5) * (k <= 5),
    "dense": lambda k: _scale_to_norm_five(k**-0.5),
    "pseudo-dense": lambda k: _scale_to_norm_five(1 / k),
}
QUERIES: dict[str, Transform] = {
    "x0": lambda k: 1.0 * (k == 1),
    "x1": lambda k: np.pad([1, 1 / 2, 1 / 4, 0, 0, 0, 1 / 2, 1 / 8], (0, len(k) - 8)),
    "x2": lambda k: 1.0 * (k == min(100, len(k))),
    "x3": lambda k: 1 / k,
    "x4": lambda k: 1 / k**2,
    "x5": lambda k: np.full(len(k), len(k) ** -0.5),
}
NOISES: dict[str, Callable[[Generator, np.ndarray], np.ndarray]] = {
    "gaussian": lambda rng, X: rng.normal(size=len(X)),
    "laplace": lambda rng, X: rng.laplace(scale=0.5**0.5, size=len(X)),
    "t2": lambda rng, X: rng.standard_t(2, size=len(X)),
    "uniform": lambda rng, X: rng.uniform(-(3**0.5), 3**0.5, size=len(X)),
    "varying": lambda rng, X: rng.normal(scale=np.sqrt(0.2 + 0.8 * X[:, 0] ** 2)),
}
BETAS = (*BETA_SHAPES, *(shape + SIGNED_SUFFIX for shape in BETA_SHAPES))


@dataclass(frozen=True)
class Design:
    """Y = Xᵀβ + ε. One draw of X and of the missing rows serves every β, noise and query.

    Parameters
    ----------
    n, d : int
        Rows and columns of X: at least 20 and 12, with n × d up to 10⁸.
    covariance : {"circulant", "toeplitz", "equicorrelated", "factors"}
    columns : {"gaussian", "binary", "skewed"}
    missingness : {"mar", "mcar", "nonlinear"}
    betas : tuple of str
        Of "sparse", "dense" and "pseudo-dense"; the suffix "-signed" draws random signs.
    noises : tuple of str
        Of "gaussian", "laplace", "t2", "uniform" and "varying".
    queries : tuple of str
        Of "x0" to "x5". The target is xᵀβ.
    """

    n: int = 900
    d: int = 1000
    covariance: str = "circulant"
    columns: str = "gaussian"
    missingness: str = "mar"
    betas: tuple[str, ...] = ("sparse",)
    noises: tuple[str, ...] = ("gaussian",)
    queries: tuple[str, ...] = ("x0",)

    def __post_init__(self) -> None:
        if (
            self.n < MIN_DESIGN_ROWS
            or self.d < MIN_DESIGN_COLUMNS
            or self.n * self.d > MAX_DESIGN_CELLS
        ):
            raise InputError(
                f"A design needs n ≥ {MIN_DESIGN_ROWS}, d ≥ {MIN_DESIGN_COLUMNS} and n × d ≤ "
                f"{MAX_DESIGN_CELLS:,}, not n = {self.n} and d = {self.d}."
            )
        if not (self.betas and self.noises and self.queries):
            raise InputError("A design needs at least one β, one noise and one query.")
        check_choices("covariance", [self.covariance], COVARIANCES)
        check_choices("kind of column", [self.columns], COLUMN_TRANSFORMS)
        check_choices("missingness", [self.missingness], MISSINGNESS)
        check_choices("β", self.betas, BETAS)
        check_choices("noise", self.noises, NOISES)
        check_choices("query", self.queries, QUERIES)

    @property
    def units(self) -> dict[str, str]:
        """The units of the columns of a table of runs. Y has none."""
        return {}

    def describe(self) -> dict[str, Any]:
        """Return the parameters that determine the draws."""
        return asdict(self)

    def draw(self, seed: int, run: int) -> tuple[Replicate, list[Outcome]]:
        """Return the data of one run."""
        normal = create_rng(seed, run, "X").standard_normal((self.n, self.d))
        X = COLUMN_TRANSFORMS[self.columns](COVARIANCES[self.covariance](normal))
        propensity = MISSINGNESS[self.missingness](X)
        observed = create_rng(seed, run, "missing").random(self.n) < propensity
        k = np.arange(1.0, self.d + 1)
        queries = {name: QUERIES[name](k) for name in self.queries}
        signs = create_rng(seed, run, "signs").choice([-1.0, 1.0], self.d)
        outcomes = []
        for name in dict.fromkeys(self.betas):
            beta = BETA_SHAPES[name.removesuffix(SIGNED_SUFFIX)](k) * (
                signs if name.endswith(SIGNED_SUFFIX) else 1
            )
            truth = np.array([x @ beta for x in queries.values()])
            for noise in dict.fromkeys(self.noises):
                y = X @ beta + NOISES[noise](create_rng(seed, run, noise), X)
                outcomes.append(Outcome(name, noise, y, truth))
        return Replicate(X, observed, propensity, queries, intercept=False, seed=run), outcomes
