import os
import subprocess
import sys

import pytest
from numba.core.registry import cpu_target

from extboost.runtime import jit

SCRIPT = """
import sys
import numpy as np
from extboost.runtime.jit import kernel

@kernel
def total(values):
    result = 0.0
    for value in values:
        result += value
    return result

print(total(np.arange(5.0)), len(total.stats.cache_hits), "numba.np.linalg" in sys.modules)
if sys.argv[1] == "also integers":
    print(total(np.arange(4)))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, tmp_path / "script.py"]
    return lambda how: subprocess.check_output([*command, how], env=environment, text=True).split()


def test_a_cached_kernel_loads_without_the_compilers_libraries(run):
    assert run("floats") == ["10.0", "0", "True"]
    assert run("also integers") == ["10.0", "1", "False", "6.0"]  # and the compiler still works afterwards


def test_numba_loads_the_kernel_if_the_short_cut_fails():
    def changed_internals():
        raise NotImplementedError

    assert jit._load(changed_internals, lambda *given: given, "signature", cpu_target.target_context) == (
        "signature",
        cpu_target.target_context,
    )
