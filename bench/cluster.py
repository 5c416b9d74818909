"""fit on a loopback cluster of two single-thread Dask workers that already hold the rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait
from numpy.random import Generator

import fastact as fa

from .harness import Cell, Figures
from .memory import fill
from .problems import fashion_mnist

WORKERS = 2
CHUNKS = 4
SAME_OPTIMUM = 1e-5


@contextmanager
def loopback_client() -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _persisted(client: Client, array: np.ndarray) -> Any:
    chunks = []
    for rows, worker in zip(np.array_split(array, CHUNKS), cycle(sorted(client.nthreads()))):
        held = client.scatter(rows, workers=[worker], hash=False, direct=True)
        chunks.append(da.from_delayed(held, rows.shape, rows.dtype))
    persisted = da.concatenate(chunks).persist()
    wait(persisted)
    return persisted


def against_memory(_: Generator, client: Client, folder: Path, copies: int) -> Cell:
    """The penalty grows with the copies, so the optimum and the iterations stay the same."""
    problem = fashion_mnist(folder)
    X, y = np.tile(problem.X, (copies, 1)), np.tile(problem.y, copies)
    fit = partial(fa.fit, l2=copies * problem.l2)

    def cost(models: dict[str, Any], seconds: dict[str, float]) -> Figures:
        gap = models["fastact"].report.objective / models["in memory"].report.objective - 1
        figures = {"cost": seconds["fastact"] / seconds["in memory"], "objective gap": gap}
        return figures if abs(gap) <= SAME_OPTIMUM else figures | {"failed": "different optima"}

    on_workers = partial(fit, _persisted(client, X), _persisted(client, y))
    return Cell(
        {"fastact": on_workers, "in memory": partial(fit, X, y)}, compare=False, figures=cost
    )


def traffic(rng: Generator, client: Client, chunk_rows: int) -> Figures:
    """Every byte on the loopback interface, so the scheduler's own messages count too."""

    def sent() -> int:
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    X = np.empty((CHUNKS * chunk_rows, 50), np.float32)
    y = fill(X, rng)
    held = _persisted(client, X), _persisted(client, y)
    before = sent()
    iterations = fa.fit(*held).report.n_iter
    return {"bytes per iteration": (sent() - before) // iterations, "iterations": iterations}
