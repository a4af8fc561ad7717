"""Compile the numerical kernels ahead of the first answer: `python -m starmass.cli.warmup`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

COMPILATION_NOTICE = "Compiling the numerical kernels. This happens once, and takes under a minute."


class _CompilationListener(event.Listener):
    has_printed = False

    def on_start(self, _: event.Event) -> None:
        if not self.has_printed:
            self.has_printed = True
            print(COMPILATION_NOTICE, file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announce_compilation() -> Iterator[None]:
    """Print a notice to standard error if a kernel is compiled within the block."""
    with event.install_listener("numba:compile", _CompilationListener()):
        yield


def compile_kernels() -> None:
    """Compile or load the estimators' kernels by fitting a tiny problem."""
    import numpy as np

    from debias import ConditionalDistribution, DebiasedRegression

    X = np.random.default_rng(0).normal(size=(80, 4))
    y = np.where(np.arange(80) % 3, X[:, 0], np.nan)
    with announce_compilation():
        DebiasedRegression().fit(X[:, 1:], y).mean_at(X[0, 1:])
        ConditionalDistribution().fit(X[:, 1:], y).at(X[0, 1:])


def compile_tracing_kernels() -> None:
    """Compile the kernels of tracing and shuffling by testing a small mock in each geometry."""
    from dataclasses import replace

    from starmass.catalog import mock_survey
    from starmass.pipeline.fit import build_study
    from starmass.settings.model import MIN_SHUFFLES, Settings
    from starmass.study.slope import estimate_slope

    mock = mock_survey(2000, z_range=(0.05, 0.055))  # nearby, so dense enough to trace in 3-D
    untraced = replace(
        mock, table=mock.table.filter(regex="^(?!dist_)"), truth=None, positions=None
    )
    for geometry in ("3d", "slices"):
        estimate_slope(build_study(untraced, Settings(geometry=geometry, shuffles=MIN_SHUFFLES)))


if __name__ == "__main__":
    compile_kernels()
    compile_tracing_kernels()
