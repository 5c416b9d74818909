"""The one module that holds the C core. The others reach it through the capsules here."""

import operator
import os

from cpython.pycapsule cimport PyCapsule_New

from fastact.c_api cimport FA_MAX_THREADS, fa_api


cdef extern from "fastact_python.h":
    const char *FA_CAPSULE
    const fa_api fa_api_table

cdef extern from "training.h":
    ctypedef struct fa_training_api:
        pass
    const fa_training_api fa_training_table

cdef extern from "runtime/pool.h":
    void fa_keep_to_own_thread(int keeps)

if fa_api_table.backend() == NULL:
    raise ImportError(
        f"FASTACT_BACKEND={os.environ['FASTACT_BACKEND']!r} is not a back end that this CPU can "
        "run; the back ends are 'avx512', 'avx2', 'neon' and 'portable'"
    )

# Settled now: a Dask cluster, for one, later sets OMP_NUM_THREADS here for its workers to inherit.
fa_api_table.get_num_threads()

c_api = PyCapsule_New(<void *>&fa_api_table, FA_CAPSULE, NULL)
training_api = PyCapsule_New(<void *>&fa_training_table, NULL, NULL)
MAX_THREADS = FA_MAX_THREADS


def backend():
    """Return the instruction set in use: "avx512", "avx2", "neon" or "portable"."""
    return fa_api_table.backend().decode()


def get_num_threads():
    """Return the most threads that one call may use."""
    return fa_api_table.get_num_threads()


def set_num_threads(n):
    """Set the most threads that one call may use, for the whole process."""
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"n, the number of threads, must be an integer, not {n!r}")
    if not 1 <= operator.index(n) <= FA_MAX_THREADS:
        raise ValueError(f"n, the number of threads, must be from 1 to {MAX_THREADS}, not {n}")
    fa_api_table.set_num_threads(operator.index(n))


def keep_to_own_thread(bint keeps):
    """While set, calls from this thread use no other."""
    fa_keep_to_own_thread(keeps)
