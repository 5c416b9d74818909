"""Work at scale: peak memory, time, a memory map past a cap, worker processes and Dask."""

import timeit
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator

import fastact as fa

from . import memory
from .harness import Cell, Figures, Harness
from .isolation import fresh_processes, in_fresh_process

ROWS, COLUMNS = 2_000_000, 120
CAP_BYTES = 400_000_000
MAPPED_SHAPE = (2_000_000, 200)


def _extra_peak(rng: Generator, rows: int, order: str) -> Figures:
    return in_fresh_process(memory.extra_peak, rng, (rows, COLUMNS), order)


def _ten_times_the_rows(rng: Generator) -> Cell:
    X = np.empty((ROWS, COLUMNS), np.float32)
    y, tenth = memory.fill(X, rng), ROWS // 10
    return Cell(
        {"fastact": partial(fa.fit, X, y), "a tenth": partial(fa.fit, X[:tenth], y[:tenth])},
        compare=False,
        figures=lambda _, seconds: {"cost": seconds["fastact"] / seconds["a tenth"]},
    )


def _memory_map(rng: Generator) -> Figures:
    with TemporaryDirectory() as folder:
        path = Path(folder, "X.npy")
        y = memory.fill(np.lib.format.open_memmap(path, "w+", np.float32, MAPPED_SHAPE), rng)
        return in_fresh_process(memory.under_cap, path, y, CAP_BYTES)


def _busy_worker(threads: int | None) -> float:
    if threads:
        fa.set_num_threads(threads)
    x = np.random.default_rng(0).random((2000, 500), np.float32)
    return timeit.timeit(partial(fa.softmax, x, out=x.copy()), number=5000)


def _worker_processes(_: Generator, count: int) -> Figures:
    """A process for each CPU: with the default thread count, against one thread each."""
    seconds: dict[int | None, list[float]] = {None: [], 1: []}
    for threads in [None, 1] * 3:
        with fresh_processes(count) as pool:
            seconds[threads].append(max(pool.map(_busy_worker, [threads] * count)))
    return {"cost": min(seconds[None]) / min(seconds[1])}


def _dask(harness: Harness) -> None:
    copies = {f"fashion-mnist x{count}": count for count in (1, 10)}
    chunks = {f"{rows} rows a chunk": rows for rows in (2000, 20_000, 200_000)}
    cells = [("dask", name) for name in copies] + [("dask traffic", name) for name in chunks]
    if not any(harness.selects(*cell) for cell in cells):
        return
    cluster = import_module("bench.cluster")
    with cluster.loopback_client() as client:
        for name, count in copies.items():
            harness.cell(
                "dask", name, cluster.against_memory, client, harness.options.fashion, count
            )
        for name, rows in chunks.items():
            harness.cell("dask traffic", name, cluster.traffic, client, rows)


def run(harness: Harness) -> None:
    for rows, order in ((ROWS // 10, "C"), (ROWS, "C"), (ROWS, "F")):
        harness.cell("peak memory", f"{rows}x{COLUMNS} {order}", _extra_peak, rows, order)
    harness.cell("ten times the rows", f"{ROWS}x{COLUMNS}", _ten_times_the_rows)
    harness.cell("memory map", "float32", _memory_map)
    harness.cell("multiprocessing", "softmax", _worker_processes, harness.threads)
    if harness.threads == 2 and find_spec("distributed"):  # as many cores as the two workers
        _dask(harness)
