"""Interleaved timing of the contestants in a cell, with their results checked equal."""

import os
import platform
import re
import threading
import time
import timeit
import traceback
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

import fastact as fa

from . import report

ROUNDS = 5
BATCH_SECONDS = 0.002
BUDGET_SECONDS = 0.3  # for one contestant in one cell
HOPELESS = 8  # times the best peer
IN_CACHE_BYTES = 4 << 20
COMPARED_ELEMENTS = 100_000
TOLERANCE_BY_ITEMSIZE = {2: 1e-2, 4: 5e-4, 8: 1e-8}
PACKAGES = {"numpy", "scipy", "torch", "jax", "onnxruntime", "skl2onnx", "scikit-learn"}
PACKAGES |= {"scikit-learn-intelex", "pandas", "dask"}

Calls = dict[str, Callable[[], Any]]
Figures = dict[str, Any]


@dataclass
class Cell:
    """One job. `calls` has "fastact" and its peers; `figures` sees their results and times."""

    calls: Calls
    input_bytes: int | None = None
    compare: bool = True
    figures: Callable[[dict[str, Any], dict[str, float]], Figures] = lambda results, seconds: {}
    budget: float = BUDGET_SECONDS


def describe_machine() -> dict[str, Any]:
    cpu = re.findall(r"(?:model name|cpu family)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {
        "cpu": " family ".join(cpu[1::-1]) or platform.machine(),
        "backend": fa.backend(),
        "blas": ", ".join(
            f"{b['internal_api']} {b['version']} {b.get('architecture')}" for b in blas
        ),
        "versions": {"python": platform.python_version(), "fastact": fa.__version__}
        | {d.name: d.version for d in metadata.distributions() if d.name in PACKAGES},
    }


def _another_thread_runs() -> bool:
    for task in set(os.listdir("/proc/self/task")) - {str(threading.get_native_id())}:
        with suppress(OSError), open(f"/proc/self/task/{task}/stat", "rb") as stat:  # it may exit
            if stat.read().rpartition(b") ")[2].startswith(b"R"):
                return True
    return False


def settle() -> None:
    """Wait for the last contestant's workers to stop spinning, so they cannot slow the next."""
    deadline = time.perf_counter() + 1
    while _another_thread_runs() and time.perf_counter() < deadline:
        time.sleep(0.001)


def first_calls(calls: Calls) -> tuple[dict[str, Any], dict[str, float]]:
    results, seconds = {}, {}
    for name, call in calls.items():
        settle()
        began = time.perf_counter()
        results[name] = call()
        seconds[name] = time.perf_counter() - began
    return results, seconds


def best_times(calls: Calls, first: dict[str, float], budget: float) -> dict[str, float]:
    """Each contestant's best round. Slow ones get fewer rounds, and the slowest one call."""
    best = {name: first[name] for name in calls}
    spent = dict(best)
    for round_ in range(ROUNDS):
        for name, call in calls.items():
            rival = min((t for n, t in best.items() if n != "fastact"), default=np.inf)
            hopeless = name not in ("fastact", "numpy") and best[name] > HOPELESS * rival
            # Memory that the system has never handed out before can stall a call or two.
            assured = round_ < (1 if hopeless else 3)
            if spent[name] > (8 * budget if assured else budget):
                continue
            settle()
            timer = timeit.Timer(call)
            if best[name] < 5 * BATCH_SECONDS:  # wake its workers and warm its caches
                best[name] = min(best[name], *timer.repeat(2, 1))
            count = int(BATCH_SECONDS / best[name]) + 1
            elapsed = timer.timeit(count)
            spent[name] += elapsed
            best[name] = elapsed / count if round_ == 0 else min(best[name], elapsed / count)
    return best


def _parts(result: Any) -> list[np.ndarray]:
    return [np.asarray(part) for part in (result if isinstance(result, tuple) else [result])]


def agree(ours: Any, theirs: Any) -> bool:
    """Equal shapes and values, to the rounding of the narrowest type among the results."""
    pairs = list(zip(_parts(ours), _parts(theirs), strict=True))
    sizes = [part.itemsize for pair in pairs for part in pair if part.dtype.kind == "f"]
    tolerance = TOLERANCE_BY_ITEMSIZE[min(sizes, default=8)]
    for a, b in pairs:
        if a.shape != b.shape:
            return False
        step = a.size // COMPARED_ELEMENTS | 1
        a, b = (part.flat[::step].astype(np.float64) for part in (a, b))
        typical = np.abs(b[np.isfinite(b)]).sum() / b.size
        floor = 1e-7 if tolerance == TOLERANCE_BY_ITEMSIZE[2] else 0  # float16 subnormals
        if not np.allclose(a, b, rtol=tolerance, atol=tolerance * typical + floor):
            return False
    return True


def _contest(cell: Cell) -> Figures:
    results, first = first_calls(cell.calls)
    peers = [name for name in results if name != "fastact"]
    differ = [n for n in peers if cell.compare and not agree(results["fastact"], results[n])]
    if differ and differ == peers:
        return {"failed": "the result differs from every peer's"}
    calls = {name: call for name, call in cell.calls.items() if name not in differ}
    seconds = best_times(calls, first, cell.budget)
    record = {"seconds": seconds} | cell.figures(results, seconds)
    if cell.input_bytes is not None:
        record["in_cache"] = cell.input_bytes <= IN_CACHE_BYTES
    if differ:
        record["left out, result differs"] = ", ".join(differ)
    return record


class Harness:
    """Runs the cells that --only selects, and builds nothing for the others."""

    def __init__(self, threads: int, options: Namespace) -> None:
        self.threads = threads
        self.options = options
        self.records: list[Figures] = []

    def selects(self, group: str, name: str) -> bool:
        return bool(re.search(self.options.only, f"{group} {name}"))

    def cell(self, group: str, name: str, build: Callable[..., Cell | Figures], *args: Any) -> None:
        """`build(rng, *args)` gives a Cell to time, or figures that it measured itself."""
        if not self.selects(group, name):
            return
        rng = np.random.default_rng([self.options.seed, *name.encode()])
        try:
            built = build(rng, *args)
            figures = _contest(built) if isinstance(built, Cell) else built
        except Exception as error:  # one broken cell fails the run but spares the other results
            traceback.print_exc()
            figures = {"failed": repr(error)}
        self.records.append({"group": group, "name": name} | figures)
        print(report.cell_line(self.records[-1]), flush=True)
