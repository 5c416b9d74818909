"""Fresh processes, with their CPUs and thread counts fixed before NumPy is imported."""

import argparse
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any

from . import report

THREAD_VARIABLES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]


def fresh_processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with fresh_processes(1) as process:
        return process.submit(function, *arguments).result()


def run_suite(suite: str, threads: int, options: argparse.Namespace) -> dict[str, Any]:
    """The body of a fresh process: libraries size their pools at import, so limits come first."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    os.environ.pop("FASTACT_NUM_THREADS", None)  # it would override OMP_NUM_THREADS
    from .harness import Harness, describe_machine

    harness = Harness(threads, options)
    machine = describe_machine() | {"seed": options.seed}
    print(f"\n== {suite}, {threads} thread(s): {report.machine_line(machine)}", flush=True)
    import_module(f"bench.{suite}").run(harness)
    return {"suite": suite, "threads": threads, "machine": machine, "cells": harness.records}
