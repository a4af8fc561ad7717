"""The data of one run of a simulation."""

import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np


@dataclass(frozen=True, eq=False)
class Replicate:
    """Everything but the outcome, and so everything that the debiasing weights depend on."""

    X: np.ndarray  # (n, d)
    observed: np.ndarray  # (n,) which rows have an outcome
    propensity: np.ndarray | None  # (n,) the true propensities, where they are known
    queries: dict[str, np.ndarray]
    intercept: bool  # whether the queries ask for E[Y | x] or for xᵀβ
    seed: int  # of the folds and the learners
    fit_cache: dict[Any, Any] = field(default_factory=dict)  # kept for the next outcome


class Outcome(NamedTuple):
    """All n outcomes, the hidden ones included, and the true value of each query."""

    beta: str
    noise: str
    y: np.ndarray
    truth: np.ndarray


class DataGenerator(Protocol):
    """A data-generating process."""

    def describe(self) -> dict[str, Any]: ...
    def draw(self, seed: int, run: int) -> tuple[Replicate, list[Outcome]]: ...


def create_rng(seed: int, run: int, part: str) -> np.random.Generator:
    """Return an independent stream for one part of one run, unaffected by the other parts."""
    return np.random.default_rng([seed, run, zlib.crc32(part.encode())])
