"""The largest errors in ULP, beside the peers'. One past its promised bound fails the run."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from . import contestants, ulp
from .harness import Calls, Figures, Harness
from .isolation import fresh_processes

Array = np.ndarray
# The calls, each output's exact value, the size that sets the ULP, and an index's description.
Case = tuple[Calls, tuple[Array, ...], Array | None, Callable[[int], str]]

SAMPLES = 500_000  # of each kind
ROW_LENGTHS = [2, 3, 10, 17, 100, 1000, 100_003]
ROW_ELEMENTS = 20_000
SCAN_PARTS = 64


def _bound(name: str) -> float:
    if name.startswith(("relu", "hard_tanh")):
        return 0
    return 3.5 if name in contestants.ELEMENTWISE else 8


def _verdict(name: str, error: float, worst_input: str) -> Figures:
    figures = {"max ULP": error, "bound": _bound(name), "at": worst_input}
    return figures if error <= _bound(name) else figures | {"failed": "past the bound"}


def _every_float32(_: Generator, name: str, pool: Executor, stride: int) -> Figures:
    patterns = range(0, 1 << 32, stride)
    size = -(-len(patterns) // SCAN_PARTS)
    parts = [patterns[start : start + size] for start in range(0, len(patterns), size)]
    error, x = max(pool.map(partial(ulp.scan_float32, name), parts))
    return _verdict(name, error, f"{x:.9g}") | {"inputs": len(patterns)}


def _sample(rng: Generator, dtype: str) -> Array:
    """Dense near 0, out to where exp underflows, over every magnitude, and the special values."""
    limits = np.finfo(dtype)
    reach = -1.1 * np.log(limits.tiny)
    magnitudes = np.r_[
        rng.uniform(0, 2, SAMPLES),
        rng.uniform(0, 40, SAMPLES),
        rng.uniform(0, reach, SAMPLES),
        2 ** rng.uniform(-60, 1, SAMPLES // 2),
        2 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, SAMPLES // 10),
    ]
    signed = magnitudes * rng.choice([-1, 1], len(magnitudes))
    return np.r_[signed, 0, 1, -1, limits.max, limits.min, np.inf, -np.inf, np.nan].astype(dtype)


def _elementwise(rng: Generator, name: str, dtype: str) -> Iterator[Case]:
    x = _sample(rng, dtype)
    exact = ulp.ELEMENTWISE[name](ulp.widen(x))
    if name.endswith("_backward"):
        dy = rng.uniform(-1, 1, len(x)).astype(dtype)
        calls, exact = contestants.backward(name.removesuffix("_backward"), x, dy), exact * dy
    else:
        calls = contestants.activation(name, x)
    yield calls, (exact,), None, lambda at: str(x[at])


def _binary_cross_entropy(rng: Generator, name: str, dtype: str) -> Iterator[Case]:
    z = _sample(rng, dtype)
    y = rng.integers(2, size=len(z)).astype(dtype)
    exact = ulp.binary_cross_entropy(ulp.widen(z), y)
    yield contestants.loss(name, z, y), exact, None, lambda at: f"{z[at]!s}, y={y[at]:g}"


def _hard_rows(rng: Generator, length: int, dtype: str) -> dict[str, Array]:
    shape = (max(2, ROW_ELEMENTS // length), length)
    z, first = rng.standard_normal(shape), np.arange(length) == 0
    rows = {
        "ordinary": 3 * z,
        "nearly equal": 1e-3 * z,
        "wide": rng.uniform(-0.55, 0.55, shape) * np.log(np.finfo(dtype).tiny),
        "offset": 5 * z
        + rng.choice([-1, 1], (shape[0], 1)) * 10 ** rng.uniform(1, 10, (shape[0], 1)),
        "confident": z + first * rng.uniform(10, 60, (shape[0], 1)),
        "equal small terms": np.where(first, 0, rng.uniform(-20, -1, (shape[0], 1))),
        "rising": np.sort(10 * z),
        "mostly -inf": np.where(first | (rng.random(shape) < 0.1), 3 * z, -np.inf),
    }
    return {kind: x.astype(dtype) for kind, x in rows.items()}


def _rows(rng: Generator, name: str, dtype: str) -> Iterator[Case]:
    for length in ROW_LENGTHS:
        kinds = _hard_rows(rng, length, dtype)
        x = np.concatenate([*kinds.values()])

        def describe(row: int, axis: int = -1, kinds: Any = (*kinds,), x: Array = x) -> str:
            return f"{kinds[row * len(kinds) // len(x)]} rows of {x.shape[1]}, axis {axis}"

        if name == "cross_entropy":
            y = np.where(np.arange(len(x)) % 2, x.argmax(1), rng.integers(length, size=len(x)))
            yield contestants.loss(name, x, y), ulp.cross_entropy(ulp.widen(x), y), None, describe
            continue
        exact = ulp.row_functions(ulp.widen(x))[name]
        scale = np.maximum(np.abs(exact), np.abs(x.max(1))) if name == "logsumexp" else None
        yield contestants.activation(name, x), (exact,), scale, describe
        down = contestants.activation(name, x.T.copy(), axis=0)
        turned: Calls = {peer: partial(_transposed, call) for peer, call in down.items()}
        yield turned, (exact,), scale, partial(describe, axis=0)


def _transposed(call: Callable[[], Any]) -> Array:
    return np.asarray(call()).T


def _measure(
    rng: Generator, cases: Callable[..., Iterator[Case]], name: str, dtype: str
) -> Figures:
    """Peers are judged only where their result is finite, or one NaN would hide all the rest."""
    worst = (-1.0, "")
    peers: dict[str, float] = defaultdict(float)
    for calls, exacts, scale, describe in cases(rng, name, dtype):
        for contestant, call in calls.items():
            result = call()
            for got, exact in zip(result if len(exacts) > 1 else [result], exacts, strict=True):
                error = ulp.errors(got, exact, dtype, scale)
                if contestant == "fastact":
                    row = int(np.unravel_index(error.argmax(), error.shape)[0])
                    worst = max(worst, (float(error.max()), describe(row)))
                else:
                    peers[contestant] = max(peers[contestant], float(error[error < np.inf].max()))
    return _verdict(name, *worst) | peers


def run(harness: Harness) -> None:
    cases: dict[str, Callable[..., Iterator[Case]]] = dict.fromkeys(ulp.ELEMENTWISE, _elementwise)
    cases |= dict.fromkeys([*contestants.ROW_FUNCTIONS, "cross_entropy"], _rows)
    cases["binary_cross_entropy"] = _binary_cross_entropy
    with np.errstate(all="ignore"):
        for dtype in ulp.WIDER:
            for name, make in cases.items():
                harness.cell(f"sampled {dtype}", name, _measure, make, name, dtype)
    with fresh_processes(harness.threads) as pool:
        for name in ulp.ELEMENTWISE:
            harness.cell(
                "scanned float32", name, _every_float32, name, pool, harness.options.stride
            )
