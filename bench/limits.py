"""The machine's measured bandwidth and multiply-add peak, and how near each kernel comes.

The limits are the best that NumPy, PyTorch and their BLAS reach, so a share can pass 100%.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

import fastact as fa

from .contestants import normal, random_theta, targets
from .harness import Calls, Figures, Harness, best_times, first_calls
from .runtimes import THREADS, torch

STREAM_BYTES = 256 << 20
GEMM_SIDE = 2048


def _fastest(calls: Calls) -> float:
    return min(best_times(calls, first_calls(calls)[1], budget=1).values())


@cache
def _bandwidth() -> dict[str, float]:
    """Bytes a second. A copy counts each byte twice, once read and once written."""
    source, target = np.ones((2, THREADS, STREAM_BYTES // 8 // THREADS))
    with ThreadPoolExecutor(THREADS) as pool:

        def spread(function: Callable[..., Any], *arrays: np.ndarray) -> Callable[[], Any]:
            return lambda: list(pool.map(function, *arrays))

        flat = source.ravel()
        read = _fastest({"max": spread(np.max, source), "dot": partial(np.dot, flat, flat)})
        copy = _fastest(
            {
                "copyto": spread(np.copyto, target, source),
                "negative": spread(np.negative, source, target),
            }
        )
    return {"read": source.nbytes / read, "copy": 2 * source.nbytes / copy}


@cache
def _peak_flops(dtype: str) -> float:
    a, b, c = np.ones((3, GEMM_SIDE, GEMM_SIDE), dtype)
    calls: Calls = {"numpy": partial(np.matmul, a, b, out=c)}
    if torch:
        calls["torch"] = partial(torch.mm, *map(torch.from_numpy, (a, b)), out=torch.from_numpy(c))
    return 2 * GEMM_SIDE**3 / _fastest(calls)


def _share(call: Callable[[], Any], **floors: float) -> Figures:
    """`floors` has the least time that each resource allows."""
    seconds, bound = _fastest({"fastact": call}), max(floors, key=floors.__getitem__)
    return {"ms": 1e3 * seconds, "limit": bound, "share": f"{floors[bound] / seconds:.0%}"}


def _activation(rng: Generator, name: str, dtype: str, streaming: bool) -> Figures:
    rows = STREAM_BYTES // np.dtype(dtype).itemsize // 1000 if streaming else 16
    x = normal(rng, (rows, 1000), dtype)
    call = partial(getattr(fa, name), x, out=np.empty_like(x))
    if streaming:
        return _share(call, memory=2 * x.nbytes / _bandwidth()["copy"])
    each = _fastest({"fastact": call}) / x.size
    return {
        "ns an element": 1e9 * each,
        "multiply-adds in that time": each * _peak_flops(dtype) / 2,
    }


def _layer(rng: Generator, name: str, dtype: str, m: int, n: int, k: int) -> Figures:
    X, theta = normal(rng, (m, n), dtype, 1), random_theta(rng, n, k, dtype)
    if name == "loss_and_grad":
        call = partial(fa.loss_and_grad, theta, X, targets(rng, "softmax", (m, k), dtype))
    else:
        call = partial(fa.Model(theta).predict_proba, X)
    flops = (4 if name == "loss_and_grad" else 2) * m * n * k
    return _share(
        call, memory=X.nbytes / _bandwidth()["read"], arithmetic=flops / _peak_flops(dtype)
    )


def run(harness: Harness) -> None:
    for kind in ("read", "copy"):
        harness.cell("machine", kind, lambda _, kind: {"GB/s": _bandwidth()[kind] / 1e9}, kind)
    for dtype in ("float32", "float64"):
        harness.cell(
            "machine", f"GEMM {dtype}", lambda _, t: {"GFLOP/s": _peak_flops(t) / 1e9}, dtype
        )
        for name in ("relu", "sigmoid", "tanh", "softplus", "softmax", "log_softmax"):
            harness.cell("streaming", f"{name} {dtype}", _activation, name, dtype, True)
            harness.cell("in cache", f"{name} {dtype}", _activation, name, dtype, False)
        for name in ("loss_and_grad", "predict_proba"):
            for m, n, k in ((60_000, 784, 10), (10_003, 384, 77), (4000, 512, 1000)):
                harness.cell("layer", f"{name} {dtype} {m}x{n} k={k}", _layer, name, dtype, m, n, k)
