"""Run a script in a new interpreter, where a hang or a crash fails one test only."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="relies on /proc or on fork")


def try_python(script, **variables):
    """Run with no thread settings but `variables`, and with NumPy's BLAS on one thread."""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(script)],
        env=environment | {"OPENBLAS_NUM_THREADS": "1"} | variables,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def run_python(script, **variables):
    """Return what the script prints, after checking that it succeeded."""
    finished = try_python(script, **variables)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()
