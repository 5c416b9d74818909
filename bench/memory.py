"""Memory measurements. Each wants a fresh process, and no import beyond NumPy and fastact."""

import re
import resource
import time
from pathlib import Path
from typing import Any

import numpy as np

import fastact as fa

BLOCK_ROWS = 50_000
CLASSES = 5
MB = 1e6


def fill(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw X block by block, and return labels from a softmax model of it."""
    weights = rng.standard_normal((X.shape[1], CLASSES), np.float32) * 8 * X.shape[1] ** -0.5
    y = np.empty(len(X), np.int8)
    for start in range(0, len(X), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        X[rows] = block = rng.random(X[rows].shape, np.float32)
        y[rows] = ((block - 0.5) @ weights + rng.gumbel(size=(len(block), CLASSES))).argmax(1)
    return y


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _timed_fit(X: np.ndarray, y: np.ndarray) -> tuple[Any, dict[str, Any]]:
    began = time.perf_counter()
    model = fa.fit(X, y)
    figures = {"fit s": time.perf_counter() - began, "iterations": model.report.n_iter}
    return model, figures if model.report.converged else figures | {"failed": "not converged"}


def extra_peak(rng: np.random.Generator, shape: tuple[int, int], order: Any) -> dict[str, Any]:
    X = np.empty(shape, np.float32, order)
    y = fill(X, rng)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status_bytes("VmRSS")
    _, figures = _timed_fit(X, y)
    extra = _status_bytes("VmHWM") - before
    return figures | {"extra peak MB": round(extra / MB), "share of X": extra / X.nbytes}


def under_cap(path: Path, y: np.ndarray, cap: int) -> dict[str, Any]:
    """RLIMIT_DATA counts the heap and private mappings, and leaves out a read-only file."""
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    X = np.load(path, mmap_mode="r")
    try:
        np.empty(X.nbytes // 2, np.uint8)
    except MemoryError:
        model, figures = _timed_fit(X, y)
        sizes = {"file MB": round(X.nbytes / MB), "cap MB": round(cap / MB)}
        return sizes | figures | {"accuracy": float(np.mean(model.predict(X) == y))}
    raise RuntimeError("this system does not enforce RLIMIT_DATA")
