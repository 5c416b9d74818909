"""Training and prediction on Dask arrays, with the default scheduler."""

import re

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import UNITS, assert_optimal, make_problem, replaced
from scipy import sparse, special

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")

X, y = make_problem()
WEIGHTS = np.linspace(0.1, 3, 300)
UNEVEN = (0, 1, 170, 0, 29, 100, 0)


def chunked(array, rows=100, columns=-1):
    return da.from_array(array, chunks=(rows, columns)[: array.ndim])


def unknown_sizes(array):
    return chunked(array)[chunked(np.ones(len(array), bool))]


CHUNKINGS = {
    "one chunk": (lambda X: chunked(X, -1), lambda y: chunked(y, -1)),
    "many chunks": (lambda X: chunked(X, 14), lambda y: chunked(y, 14)),
    "uneven and empty": (lambda X: chunked(X, UNEVEN), lambda y: chunked(y, UNEVEN)),
    "chunked differently": (lambda X: chunked(X, UNEVEN), lambda y: chunked(y, 77)),
    "chunked columns": (lambda X: chunked(X, 100, 4), lambda y: chunked(y, 100, 1)),
    "targets in memory": (chunked, np.asarray),
    "unknown sizes": (unknown_sizes, unknown_sizes),
    "unknown sizes, targets in memory": (unknown_sizes, np.asarray),
    "csr blocks": (lambda X: chunked(X, UNEVEN).map_blocks(sparse.csr_array), chunked),
    "csc blocks": (lambda X: chunked(X).map_blocks(sparse.csc_matrix), chunked),
}


@pytest.mark.parametrize(("unit", "k"), [("softmax", 4), ("sigmoid", 1), ("linear", 2)])
@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_chunkings(chunking, unit, k):
    split_rows, split_targets = CHUNKINGS[chunking]
    rows, target = make_problem(unit, k=k)
    rows = rows * np.logspace(-2, 2, 6) + 50
    model = fa.fit(
        split_rows(rows), split_targets(target), unit=unit, sample_weight=split_targets(WEIGHTS)
    )
    assert_optimal(model, rows, target, unit=unit, sample_weight=WEIGHTS)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("unit", UNITS)
def test_narrow_types_without_an_intercept(unit, dtype):
    rows, target = make_problem(unit)
    rows = np.clip(128 + 30 * rows, 0, 255).astype(dtype)
    model = fa.fit(chunked(rows), chunked(target), unit=unit, fit_intercept=False)
    assert_optimal(model, rows, target, unit=unit, fit_intercept=False)


@pytest.mark.parametrize(
    ("unit", "target"), [("softmax", special.softmax(X[:, :3], axis=1)), ("sigmoid", X[:, :3] > 0)]
)
def test_soft_and_multi_label_targets(unit, target):
    assert_optimal(fa.fit(chunked(X), chunked(target, 77), unit=unit), X, target, unit=unit)


@pytest.mark.parametrize(("unit", "k"), [("softmax", 4), ("sigmoid", 2)])
def test_sorted_text_labels_with_balanced_weights(unit, k):
    order = np.argsort(y % k)
    rows, indices = X[order], y[order] % k
    labels = np.array(["d", "c", "b", "a"])[indices]
    weights = replaced(WEIGHTS, slice(30), 0)
    model = fa.fit(
        chunked(rows, 30),
        chunked(labels, 30),
        unit=unit,
        sample_weight=chunked(weights, 30),
        class_weight="balanced",
    )
    assert model.classes.tolist() == sorted(set(labels))
    balanced = weights * weights.sum() / (k * np.bincount(indices, weights)[indices])
    assert_optimal(model, rows, labels, unit=unit, sample_weight=balanced)


def test_a_data_frame_read_from_parquet(tmp_path):
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=y)
    for part, rows in enumerate([slice(40), slice(40, 40), slice(40, 300)]):
        table[rows].to_parquet(tmp_path / f"part{part}.parquet")
    frame = dd.read_parquet(tmp_path)
    rows = frame[list("abcdef")].to_dask_array()
    assert np.isnan(rows.shape[0])
    model = fa.fit(rows, frame["label"].to_dask_array())
    assert_optimal(model, X, y)
    assert_array_equal(model.predict(rows).compute(), model.predict(X))


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("a prediction was computed eagerly")


@pytest.mark.parametrize("chunking", ["uneven and empty", "chunked columns", "csr blocks"])
@pytest.mark.parametrize(
    ("unit", "k"), [("softmax", 4), ("sigmoid", 1), ("sigmoid", 3), ("linear", 1), ("linear", 2)]
)
def test_prediction_is_lazy(unit, k, chunking):
    model = fa.Model(np.random.default_rng(0).normal(size=(k, 7)), unit=unit)
    values = X.astype(np.float32)
    rows = CHUNKINGS[chunking][0](values)
    methods = [model.decision_function, model.predict]
    if unit != "linear":
        methods += [model.predict_proba, model.predict_log_proba]
    if unit == "softmax":
        methods += [lambda X: model.top_k(X, 2)[0], lambda X: model.top_k(X, 2)[1]]
    for method in methods:
        with dask.config.set(scheduler=refuse_to_compute):
            lazy = method(rows)
        expected = method(values)
        assert isinstance(lazy, da.Array)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_allclose(lazy.compute(), expected, atol=1e-5, strict=True)


BAD_ROWS = [217, 290]
BAD_DATA = {
    "NaN": {"X": replaced(X, ([117, 290], 2), np.nan)},
    "inf": {"X": replaced(X, (BAD_ROWS, 2), np.inf)},
    "complex": {"X": X + 1j},
    "missing label": {"y": replaced(y, BAD_ROWS, np.nan)},
    "fractional label": {"y": replaced(y, BAD_ROWS, 0.5)},
    "not probabilities": {"y": replaced(np.eye(4)[y], BAD_ROWS, 0.5)},
    "one class": {"y": 0 * y},
    "short y": {"y": y[:-1]},
    "negative weight": {"sample_weight": replaced(WEIGHTS, BAD_ROWS, -1)},
    "zero weights": {"sample_weight": 0 * WEIGHTS},
    "ID column": {"X": np.zeros((1500, 1)), "y": np.arange(1500)},
}


@pytest.mark.parametrize("case", BAD_DATA)
def test_bad_data_raises_the_in_memory_error(case):
    arguments = {"X": X, "y": y, **BAD_DATA[case]}
    with pytest.raises((ValueError, TypeError)) as in_memory:
        fa.fit(**arguments)
    with pytest.raises(in_memory.type, match=re.escape(str(in_memory.value))):
        fa.fit(**{name: chunked(array) for name, array in arguments.items()})


def test_bad_rows_at_prediction():
    model = fa.Model(np.ones((3, 7)))
    with pytest.raises(ValueError, match=r"\bX\b"):
        model.predict(chunked(X[:, 1:]))
    with pytest.raises(ValueError, match=r"(?=.*NaN).*\b217\b"):
        model.predict(chunked(replaced(X, 217, np.nan))).compute()


def test_an_outlier_and_nearly_equal_columns():
    rows, labels = make_problem(m=600)
    rows[:, 1] = rows[:, 0] + 1e-8 * rows[:, 1]
    rows[433, 2] = 9999999
    model = fa.fit(da.from_array(rows, (170, -1)), labels, l2=0)
    assert_optimal(model, rows, labels, l2=0)
