"""The back end, the thread count, and what importing the package does."""

import os
import platform
import re

import numpy as np
import pytest
from support.process import linux_only, run_python, try_python

import fastact as fa

PRINT_THREADS = "import fastact; print(fastact.get_num_threads())"
PRINT_BACKEND = "import fastact; print(fastact.backend())"
FOREIGN_BACKEND = "avx2" if platform.machine().lower() in ("aarch64", "arm64") else "neon"


def test_version_and_backend():
    assert re.match(r"\d+\.\d+", fa.__version__)
    assert fa.backend() in {"avx512", "avx2", "neon", "portable"}
    assert fa.backend() == (os.environ.get("FASTACT_BACKEND") or fa.backend())


def test_thread_default_is_read_at_import():
    script = "import os, fastact; os.environ['OMP_NUM_THREADS'] = '1'; " + PRINT_THREADS
    assert run_python(script, OMP_NUM_THREADS="3") == "3"


def test_get_include_holds_the_header():
    assert os.path.isfile(os.path.join(fa.get_include(), "fastact.h"))


def test_portable_backend_can_always_be_chosen():
    assert run_python(PRINT_BACKEND, FASTACT_BACKEND="portable") == "portable"


@pytest.mark.parametrize("name", ["abacus", FOREIGN_BACKEND])
def test_unusable_backend_fails_the_import(name):
    finished = try_python(PRINT_BACKEND, FASTACT_BACKEND=name)
    assert finished.returncode == 1
    message = finished.stderr.splitlines()[-1]
    assert "FASTACT_BACKEND" in message
    assert name in message


@pytest.mark.parametrize("count", [1, 3, np.int64(2), 16])
def test_set_num_threads(count):
    fa.set_num_threads(count)
    assert fa.get_num_threads() == count


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", None])
def test_bad_thread_count_is_refused(count):
    fa.set_num_threads(3)
    with pytest.raises((ValueError, TypeError)):
        fa.set_num_threads(count)
    assert fa.get_num_threads() == 3


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"FASTACT_NUM_THREADS": "5"}, "5"),
        ({"OMP_NUM_THREADS": "3"}, "3"),
        ({"OMP_NUM_THREADS": "3,2"}, "3"),
        ({"FASTACT_NUM_THREADS": "5", "OMP_NUM_THREADS": "3"}, "5"),
        ({"FASTACT_NUM_THREADS": "", "OMP_NUM_THREADS": "3"}, "3"),
    ],
    ids=str,
)
def test_thread_count_from_the_environment(variables, expected):
    assert run_python(PRINT_THREADS, **variables) == expected


@linux_only
def test_default_thread_count_respects_affinity():
    cpus = os.sched_getaffinity(0)
    assert 1 <= int(run_python(PRINT_THREADS)) <= len(cpus)
    assert run_python(f"import os; os.sched_setaffinity(0, [{min(cpus)}]); {PRINT_THREADS}") == "1"


@linux_only
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_workers_follow_the_environment(method):
    script = f"""
        import multiprocessing, fastact
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            print(pool.apply(fastact.get_num_threads))
    """
    assert run_python(script, FASTACT_NUM_THREADS="3") == "3"


def test_joblib_workers_share_the_cpus():
    run_python("""
        import fastact, joblib
        tasks = [joblib.delayed(fastact.get_num_threads)()] * 4
        counts = joblib.Parallel(2)(tasks)
        assert set(counts) == {max(1, joblib.cpu_count() // 2)}, counts
    """)


@pytest.mark.parametrize("modules", ["threadpoolctl, fastact", "fastact, threadpoolctl"])
def test_threadpoolctl_sees_and_limits_the_pool(modules):
    run_python(f"""
        import {modules}
        fastact.set_num_threads(3)
        pools = [p for p in threadpoolctl.threadpool_info() if p["internal_api"] == "fastact"]
        assert [pool["num_threads"] for pool in pools] == [3], pools
        with threadpoolctl.threadpool_limits(1):
            assert fastact.get_num_threads() == 1
        assert fastact.get_num_threads() == 3
    """)


def test_import_and_use_load_no_extra():
    script = """
        import sys, fastact
        fastact.softmax([1.0, 2.0])
        fastact.loss_and_grad([[1.0, 2.0], [3.0, 4.0]], [[1.0]], [0])
        print(*sys.modules)
    """
    extras = {"scipy", "sklearn", "pandas", "polars", "dask", "xarray", "tqdm", "torch", "jax"}
    assert not extras & set(run_python(script).split())
