import subprocess
import sys

import pytest

# Runs in a new process, where no other test has loaded a kernel.
SCRIPT = """
import gc
from numba.core.dispatcher import Dispatcher
from starmass import Settings, estimate_slope, open_study
from starmass.cli import warmup

def list_signatures():
    kernels = (item for item in gc.get_objects() if issubclass(type(item), Dispatcher))
    return {(kernel, signature) for kernel in kernels for signature in kernel.signatures}

warmup.compile_kernels()
warmup.compile_tracing_kernels()
compiled = list_signatures()
for settings in (Settings(catalog="eco", shuffles=3), Settings(distances="traced", shuffles=3)):
    estimate_slope(open_study(settings))
assert compiled and list_signatures() == compiled, list_signatures() - compiled
"""


@pytest.mark.slow
def test_warmup_compiles_kernels_of_default_tracing_and_shuffles(eco_cached):
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
