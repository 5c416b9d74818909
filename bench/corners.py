"""Shapes, types, layouts and options drawn afresh by --seed, to find where fastact is slow."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from random import Random
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn import linear_model

import fastact as fa
import fastact.sklearn

from . import contestants, formulas, training, tuning
from .contestants import ELEMENTWISE, ROW_FUNCTIONS, UNIT_LOSSES, normal, random_theta, targets
from .harness import Calls, Cell, Harness
from .objective import optimum
from .problems import generated

Array = np.ndarray
Draw = dict[str, Any]

CELLS_PER_GROUP = 30
MOST_ELEMENTS = 8_000_000
MOST_PRODUCTS = 1_000_000_000
MOST_FIT_PRODUCTS = 50_000_000
LONGEST_PEER_FIT = 2.0  # seconds
FLOATS = ["float32", "float64"]
ANY_TYPE = [*FLOATS, *FLOATS, "float16", "int32", "int64", "uint8"]


def _rows_a_power_of_two_apart(x: Array) -> Array:
    width = x.shape[-1]
    padded = np.empty((*x.shape[:-1], max(16, 1 << width.bit_length())), x.dtype)
    padded[..., :width] = x
    return padded[..., :width]


LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: x[..., ::-1],
    "2^n-stride": _rows_a_power_of_two_apart,
}


def _size(pick: Random, low: int, high: int) -> int:
    """Log-uniform, with extra weight on the lower end and on powers of two."""
    size = round(math.exp(pick.uniform(math.log(low), math.log(max(low, high)))))
    return pick.choices([size, 1 << size.bit_length() - 1, low], [7, 2, 1])[0]


def _storage(pick: Random, dtypes: list[str]) -> Draw:
    return {"dtype": pick.choice(dtypes), "layout": pick.choice(["C", "C", *LAYOUTS])}


def _array(rng: Generator, draw: Draw, scale: float = 3) -> Any:
    if draw["layout"] == "CSR":
        density = min(30 / draw["shape"][1], 0.1)
        return sparse.random_array(
            draw["shape"], density=density, format="csr", dtype=draw["dtype"], rng=rng
        )
    return LAYOUTS[draw["layout"]](normal(rng, draw["shape"], draw["dtype"], scale))


def _matrix(pick: Random) -> tuple[int, int]:
    width = _size(pick, 2, 5000)
    return _size(pick, 1, MOST_ELEMENTS // width), width


def _draw_ufunc(pick: Random) -> Draw:
    draw = {"function": pick.choice(ELEMENTWISE), "shape": _matrix(pick)} | _storage(pick, ANY_TYPE)
    return draw | {"option": pick.choice(["", "", "out"])}


def _draw_row_function(pick: Random) -> Draw:
    function = pick.choice(ROW_FUNCTIONS)
    shape = [_size(pick, 2, 200_000)]
    for _ in range(pick.choice([1, 1, 2])):
        shape.append(_size(pick, 2, MOST_ELEMENTS // math.prod(shape)))
    pick.shuffle(shape)
    axes = [-1, -1, 0] if len(shape) == 2 else [-1, 0, 1, (0, 1), (0, 2), (1, 2)]
    options = ["", "", "where"] + ([] if function == "logsumexp" else ["temperature", "out"])
    draw = {"function": function, "shape": tuple(shape)} | _storage(pick, ANY_TYPE)
    return draw | {"axis": pick.choice(axes), "option": pick.choice(options)}


def _activation(rng: Generator, draw: Draw) -> Cell:
    x, axis = _array(rng, draw), draw.get("axis", -1)
    options: dict[str, Any] = {}
    if draw["option"] == "out":
        options["out"] = np.empty_like(x, x.dtype if x.dtype.kind == "f" else np.float64)
    elif draw["option"] == "temperature":
        options["temperature"] = 0.7
    elif draw["option"] == "where":
        where = rng.random(x.shape) < 0.7
        options["where"] = where | ~where.any(axis, keepdims=True)  # peers give NaN for empty rows
    return Cell(contestants.activation(draw["function"], x, axis, **options), x.nbytes)


def _draw_backward(pick: Random) -> Draw:
    function = pick.choice([*ELEMENTWISE, *["softmax", "log_softmax"] * 3])
    layout = pick.choice(["C", "C", "Fortran", "strided", "2^n-stride"])
    return (
        {"function": function, "shape": _matrix(pick)} | _storage(pick, FLOATS) | {"layout": layout}
    )


def _backward(rng: Generator, draw: Draw) -> Cell:
    name, x, dy = draw["function"], _array(rng, draw), _array(rng, draw)
    if name in ROW_FUNCTIONS:
        x[:] = getattr(formulas, name)(x)
    return Cell(contestants.backward(name, x, dy), x.nbytes)


def _draw_loss(pick: Random) -> Draw:
    return {"unit": pick.choice([*UNIT_LOSSES]), "shape": _matrix(pick)} | _storage(pick, FLOATS)


def _loss(rng: Generator, draw: Draw) -> Cell:
    z, y = _array(rng, draw), targets(rng, draw["unit"], draw["shape"], draw["dtype"])
    return Cell(contestants.loss(UNIT_LOSSES[draw["unit"]], z, y), z.nbytes)


def _draw_layer(pick: Random, dtypes: list[str] = FLOATS, **choices: list[str]) -> Draw:
    n = _size(pick, 1, 400_000)
    k = _size(pick, 2, min(4000, MOST_ELEMENTS // n))
    m = _size(pick, 1, min(MOST_ELEMENTS // max(n, k), MOST_PRODUCTS // (n * k)))
    chosen = {key: pick.choice(values) for key, values in choices.items()}
    return chosen | {"shape": (m, n), "k": k} | _storage(pick, dtypes)


def _sometimes_sparse(draw_dense: Callable[[Random], Draw], pick: Random) -> Draw:
    draw = draw_dense(pick)
    suits = draw["dtype"] in FLOATS and draw["shape"][1] >= 100
    return draw | {"layout": "CSR"} if pick.random() < 0.3 and suits else draw


def _layer(rng: Generator, draw: Draw) -> tuple[Array, Array]:
    dtype = "float64" if draw["dtype"] == "float64" else "float32"
    return random_theta(rng, draw["shape"][1], draw["k"], dtype), _array(rng, draw, 1)


def _bytes(theta: Array, X: Any) -> int:
    return theta.nbytes + (X.data if sparse.issparse(X) else X).nbytes


def _linear(rng: Generator, draw: Draw) -> Cell:
    theta, X = _layer(rng, draw)
    numpys = partial(formulas.linear, X, theta[:, :-1].T, theta[:, -1])
    return Cell({"fastact": partial(fa.linear, theta, X), "numpy": numpys}, _bytes(theta, X))


def _gradient(rng: Generator, draw: Draw) -> Cell:
    theta, X = _layer(rng, draw)
    y = targets(rng, draw["unit"], (X.shape[0], draw["k"]), draw["dtype"])
    return Cell(contestants.loss_and_grad(theta, X, y, draw["unit"]), _bytes(theta, X))


def _model(rng: Generator, draw: Draw) -> Cell:
    theta, X = _layer(rng, draw)
    precision = np.result_type(X.dtype if X.dtype.kind == "f" else float, theta)  # as fastact's
    model, (weights, bias) = fa.Model(theta), contestants.split(theta.astype(precision))
    method, count = draw["method"], min(5, draw["k"])

    def top_k(z: Array) -> Array:
        best = np.take_along_axis(
            z, np.argpartition(formulas.softmax(z, out=z), -count)[:, -count:], 1
        )
        return np.sort(best)[:, ::-1]

    finishes: dict[str, Callable[[Array], Array]] = {
        "predict": lambda z: z.argmax(1),
        "predict_proba": lambda z: formulas.softmax(z, out=z),
        "predict_log_proba": lambda z: formulas.log_softmax(z, out=z),
        "top_k": top_k,
    }
    finish = finishes[method]
    calls: Calls = {
        "fastact": partial(getattr(model, method), X),
        "numpy": lambda: finish(formulas.linear(X.astype(precision, copy=False), weights, bias)),
    }
    if method == "top_k":  # only the probabilities are compared: rounding may reorder a near tie
        calls["fastact"] = lambda: model.top_k(X, count)[1]
    return Cell(calls, _bytes(theta, X))


def _adapter(rng: Generator, draw: Draw) -> Cell:
    theta, X = _layer(rng, draw)
    theta = theta[:1] if draw["k"] == 2 else theta
    calls: Calls = {}
    for name, kind in (("fastact", fastact.sklearn), ("sklearn", linear_model)):
        estimator = kind.LogisticRegression()
        estimator.coef_, estimator.intercept_ = theta[:, :-1].copy(), theta[:, -1].copy()
        estimator.classes_, estimator.n_features_in_ = np.arange(draw["k"]), X.shape[1]
        calls[name] = partial(estimator.predict_proba, X)
    return Cell(calls, _bytes(theta, X))


def _dask(rng: Generator, draw: Draw) -> Cell:
    theta, X = _layer(rng, draw)
    model, (weights, bias) = fa.Model(theta), contestants.split(theta)
    rows = import_module("dask.array").from_array(X, (-(-len(X) // 4), -1), name=False)

    def by_numpy(block: Array) -> Array:
        return formulas.softmax(formulas.linear(block, weights, bias))

    layout = {"chunks": (rows.chunks[0], draw["k"]), "meta": np.empty((0, 0), X.dtype)}
    calls: Calls = {
        "fastact": lambda: model.predict_proba(rows).compute(),
        "numpy": lambda: rows.map_blocks(by_numpy, **layout).compute(),
    }
    return Cell(calls, _bytes(theta, X))


def _draw_packed(pick: Random) -> Draw:
    return {"shape": _matrix(pick), "dtype": "float64", "layout": "C"}


def _cython_api(rng: Generator, draw: Draw) -> Cell:
    """In-place softmax through examples/cython_package. Later calls see the earlier results."""
    x, normalise = _array(rng, draw), import_module("gated").normalise
    own = x.copy()

    def in_place() -> Array:
        normalise(own)
        return own

    return Cell(contestants.activation("softmax", x, out=x) | {"fastact": in_place}, x.nbytes)


def _draw_fit(pick: Random) -> Draw:
    unit = pick.choice(["softmax", "softmax", "sigmoid", "linear"])
    kind = pick.choice(["plain", "pixels", "embeddings", "table", "text"])
    n = _size(pick, *{"text": (1000, 300_000), "plain": (1, 20_000)}.get(kind, (2, 1000)))
    k = _size(pick, 3, min(300, 500_000 // n)) if unit == "softmax" else pick.choice([1, 1, 1, 8])
    row_entries = 300 if kind == "text" else n
    most_rows = min(MOST_ELEMENTS // row_entries, MOST_FIT_PRODUCTS // ((row_entries + 50) * k))
    m = _size(pick, max(50, 5 * k), most_rows)
    return {
        "unit": unit,
        "kind": kind,
        "shape": (m, n),
        "k": k,
        "l2": pick.choice([0.01, 1, 1, 10]),
    }


def _fit(threads: int, rng: Generator, draw: Draw) -> Cell:
    problem = generated(draw["kind"], *draw["shape"], draw["k"], draw["l2"], draw["unit"], rng)
    if problem.unit == "softmax" and problem.y.max() == 1:  # the peers give two classes one row
        problem = replace(problem, unit="sigmoid")
    tuned = tuning.search(problem, optimum(problem), LONGEST_PEER_FIT, threads)
    return training.contest(rng, lambda: problem, tuned, threads)


def _describe(draw: Draw) -> str:
    draw = draw | {"shape": "x".join(map(str, draw["shape"]))}
    words = (
        f"{key}={value}" if key in ("k", "axis", "l2") else value for key, value in draw.items()
    )
    return " ".join(filter(None, words))


def run(harness: Harness) -> None:
    methods = ["predict", "predict_proba", "predict_log_proba", "top_k"]
    groups: dict[str, tuple[Callable[[Random], Draw], Callable[..., Cell]]] = {
        "ufunc": (_draw_ufunc, _activation),
        "row function": (_draw_row_function, _activation),
        "loss": (_draw_loss, _loss),
        "fit": (_draw_fit, partial(_fit, harness.threads)),
    }
    layers: dict[str, tuple[Callable[[Random], Draw], Callable[..., Cell]]] = {
        "linear": (_draw_layer, _linear),
        "loss_and_grad": (partial(_draw_layer, unit=["softmax", *UNIT_LOSSES]), _gradient),
        "Model": (
            partial(_draw_layer, dtypes=[*FLOATS, *FLOATS, "float16", "uint8"], method=methods),
            _model,
        ),
        "adapter": (_draw_layer, _adapter),
    }
    for group, (draw_dense, build) in layers.items():
        groups[group] = (partial(_sometimes_sparse, draw_dense), build)
    if find_spec("torch"):
        groups["backward"] = (_draw_backward, _backward)
    if find_spec("dask"):
        groups["Dask"] = (_draw_layer, _dask)
    if find_spec("gated"):
        groups["Cython API"] = (_draw_packed, _cython_api)
    for group, (draw_one, build) in groups.items():
        pick = Random(f"{harness.options.seed} {group}")
        for draw in (draw_one(pick) for _ in range(CELLS_PER_GROUP)):
            harness.cell(group, _describe(draw), build, draw)
