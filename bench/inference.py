"""predict_proba on dense, sparse and DataFrame rows, with the latency of single calls."""

import timeit
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import fastact as fa

from . import formulas
from .contestants import normal, random_theta, split
from .harness import Calls, Cell, Figures, Harness, settle
from .runtimes import optional, ort, ort_call

skl2onnx = optional("skl2onnx")

LATENCY_CALLS = 5000
LATENCY_SECONDS = 0.2
DENSE_SHAPES = {
    "one row": [(1, 16, 7), (1, 64, 10), (1, 384, 77), (1, 784, 10)],
    "few dozen rows": [(32, 16, 7), (32, 784, 10), (48, 384, 77), (64, 64, 10)],
    "narrow table": [(100_000, 4, 3), (13_611, 16, 7), (100_000, 30, 5)],
    "large wide": [(10_000, 784, 10), (60_000, 784, 10), (20_000, 2048, 12)],
    "k = 1000": [(1, 512, 1000), (32, 512, 1000), (2000, 512, 1000)],
}


def _with_latencies(calls: Calls, rows: int, input_bytes: int) -> Cell:
    def latencies(_: dict[str, Any], seconds: dict[str, float]) -> Figures:
        figures = {}
        for name, mean in seconds.items():
            settle()
            count = int(np.clip(LATENCY_SECONDS / mean, 200, LATENCY_CALLS))
            median, p99 = 1e6 * np.percentile(
                timeit.repeat(calls[name], number=1, repeat=count), [50, 99]
            )
            figures[f"{name} median / p99 µs"] = f"{median:.2f} / {p99:.2f}"
        return figures

    return Cell(calls, input_bytes, figures=latencies) if rows == 1 else Cell(calls, input_bytes)


def _estimator(theta: np.ndarray, columns: Any = None) -> LogisticRegression:
    estimator = LogisticRegression()
    weights, estimator.intercept_ = split(theta)
    estimator.coef_ = weights.T
    estimator.n_features_in_, estimator.classes_ = len(weights), np.arange(len(theta))
    if columns is not None:
        estimator.feature_names_in_ = np.asarray(columns, object)
    return estimator


def _dense(rng: Generator, m: int, n: int, k: int) -> Cell:
    X, theta = normal(rng, (m, n), "float32", 1), random_theta(rng, n, k, "float32")
    calls: Calls = {
        "fastact": partial(fa.Model(theta).predict_proba, X),
        "numpy": partial(formulas.predict_proba, X, *split(theta)),
    }
    if ort and skl2onnx:  # the converter's default graph, and its plain matrix product
        for name, banned in (("ort", None), ("ort matmul", {"LinearClassifier"})):
            graph = skl2onnx.to_onnx(
                _estimator(theta), X[:1], options={"zipmap": False}, black_op=banned
            )
            calls[name] = ort_call(graph, "probabilities", X)
    return _with_latencies(calls, m, X.nbytes)


def _sparse(rng: Generator, m: int, n: int, k: int) -> Cell:
    X = sparse.random_array((m, n), density=25 / n, format="csr", rng=rng)
    theta = random_theta(rng, n, k, "float64") * n**0.5
    models = {"fastact": fa.Model(theta), "sklearn": _estimator(theta)}
    calls: Calls = {name: partial(model.predict_proba, X) for name, model in models.items()}
    return _with_latencies(calls, m, theta.nbytes)


def _wrapped(rng: Generator, interface: str, container: str, m: int, n: int, k: int) -> Cell:
    rows: Any = normal(rng, (max(m, 20 * k), n), "float64", 1)
    columns = [f"x{j}" for j in range(n)] if container == "DataFrame" else None
    rows = rows if columns is None else pd.DataFrame(rows, columns=columns)
    adapter = import_module("fastact.sklearn").LogisticRegression()
    adapter.fit(rows[: 20 * k], np.arange(20 * k) % k)
    models = {
        "fastact": adapter if interface == "adapter" else adapter.model_,
        "sklearn": _estimator(np.c_[adapter.coef_, adapter.intercept_], columns),
    }
    X = rows[:m].copy()
    calls: Calls = {name: partial(model.predict_proba, X) for name, model in models.items()}
    return _with_latencies(calls, m, 8 * m * n)


def run(harness: Harness) -> None:
    name = "{}x{} k={}".format
    for group, shapes in DENSE_SHAPES.items():
        for shape in shapes:
            harness.cell(group, name(*shape), _dense, *shape)
    for group, m in (("sparse row", 1), ("sparse batch", 64), ("sparse batch", 3080)):
        for shape in [(m, 23_608, 77), (m, 100_000, 5)]:
            harness.cell(group, name(*shape), _sparse, *shape)
    for route in (("adapter", "array"), ("adapter", "DataFrame"), ("Model", "DataFrame")):
        for shape in [(1, 16, 7), (32, 64, 10), (13_611, 16, 7)]:
            harness.cell(", ".join(route), name(*shape), _wrapped, *route, *shape)
