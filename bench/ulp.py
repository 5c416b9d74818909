"""Reference values in a wider type, and errors in units in the last place."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastact as fa

Array = np.ndarray

WIDER: dict[str, Any] = {"float32": np.float64, "float64": np.longdouble}
EXPONENT_BITS = np.uint64(0x7FF << 52)
BLOCK = 1 << 14  # keeps the temporaries in cache and off the page-fault path


def _sigmoid(x: Array) -> Array:
    e = np.exp(-np.abs(x))
    return np.where(x < 0, e, 1) / (1 + e)


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _sigmoid_slope(x: Array) -> Array:
    e = np.exp(-np.abs(x))
    return e / np.square(1 + e)


ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "hard_tanh": lambda x: x.clip(-1, 1),
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "softplus": _softplus,
    "log_sigmoid": lambda x: -_softplus(-x),
    "relu_backward": lambda x: np.where(np.isnan(x), x, x > 0),
    "hard_tanh_backward": lambda x: np.where(np.isnan(x), x, np.abs(x) < 1),
    "tanh_backward": lambda x: 4 * _sigmoid_slope(2 * x),
    "sigmoid_backward": _sigmoid_slope,
    "softplus_backward": _sigmoid,
    "log_sigmoid_backward": lambda x: _sigmoid(-x),
}


def widen(x: Array) -> Array:
    wider = WIDER[x.dtype.name]
    if np.finfo(wider).nmant <= np.finfo(x.dtype).nmant:
        raise RuntimeError("long double is no wider than float64 on this platform")
    return x.astype(wider)


def row_functions(x: Array) -> dict[str, Array]:
    """Along the last axis. The largest term stays out of the sum, so that log1p keeps the rest."""
    top = x.max(-1, keepdims=True)
    others = np.exp(x - top)
    np.put_along_axis(others, x.argmax(-1, keepdims=True), 0, -1)
    log_total = np.log1p(others.sum(-1, keepdims=True))
    log_p = x - top - log_total
    return {"softmax": np.exp(log_p), "log_softmax": log_p, "logsumexp": (top + log_total)[..., 0]}


def cross_entropy(z: Array, y: Array) -> tuple[Array, Array]:
    exact, chosen = row_functions(z), (np.arange(len(y)), y)
    log_p = exact["log_softmax"][chosen]
    exact["softmax"][chosen] = np.expm1(log_p)
    return -log_p, exact["softmax"]


def binary_cross_entropy(z: Array, y: Array) -> tuple[Array, Array]:
    sign = 1 - 2 * y
    return _softplus(sign * z), sign * _sigmoid(sign * z)


def errors(got: Any, exact: Array, dtype: Any, scale: Array | None = None) -> Array:
    """In ULP of `scale`, by default the exact value. Below the normal range 0 is no error."""
    got, limits = np.asarray(got), np.finfo(dtype)
    if got.dtype != dtype or got.shape != exact.shape:
        raise TypeError(f"expected {dtype} {exact.shape}, got {got.dtype} {got.shape}")
    size = (exact if scale is None else scale).astype(np.float64, copy=False)
    binade = np.maximum((size.view(np.uint64) & EXPONENT_BITS).view(np.float64), limits.tiny)
    error = np.abs(got - exact) / binade * (1 / float(limits.eps))
    error[(got == 0) & (np.abs(exact) < limits.tiny)] = 0
    if (undefined := np.isnan(error)).any():
        error[undefined] = np.inf
        error[(got == exact) | (np.isnan(got) & np.isnan(exact))] = 0
    return error


def scan_float32(name: str, patterns: range) -> tuple[float, float]:
    """The largest error over these bit patterns, and its input. A backward gets dy = 1."""
    fa.set_num_threads(1)
    function, ones = getattr(fa, name), np.ones(BLOCK, np.float32)
    worst = (-1.0, 0.0)
    with np.errstate(all="ignore"):
        for start in range(0, len(patterns), BLOCK):
            part = patterns[start : start + BLOCK]
            x = np.arange(part.start, part.stop, part.step).astype(np.uint32).view(np.float32)
            got = function(x, ones[: len(x)]) if name.endswith("_backward") else function(x)
            error = errors(got, ELEMENTWISE[name](x.astype(np.float64)), x.dtype)
            if error[at := error.argmax()] > worst[0]:
                worst = float(error[at]), float(x[at])
    return worst
