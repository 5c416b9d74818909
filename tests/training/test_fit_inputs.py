"""Every kind of X, y and weights that fit takes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    LAYOUTS,
    UNITS,
    assert_optimal,
    dense,
    make_problem,
    objective,
    optimum,
    three_blobs,
    traced_peak,
)
from scipy import sparse, special

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")

X, y = three_blobs()
NAMES = np.array(["pear", "apple", "fig"])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_reach_the_optimum_and_are_left_alone(layout, unit, dtype):
    clean, target = make_problem(unit, m=131, n=7)
    clean = (clean * (abs(clean) > 0.7)).astype(dtype)
    clean[5], clean[:, 3] = 0, 0
    rows, weights = LAYOUTS[layout](clean.copy()), np.linspace(0.5, 2, 131)
    target.flags.writeable = weights.flags.writeable = False
    model = fa.fit(rows, target, unit=unit, sample_weight=weights)
    assert_optimal(model, clean, target, unit=unit, sample_weight=weights)
    assert_array_equal(dense(rows), clean)


@pytest.mark.parametrize(
    ("dtype", "container"),
    [(dtype, np.asarray) for dtype in (bool, np.uint8, np.int64, np.float16)]
    + [(bool, sparse.csr_array), (np.int64, sparse.csr_array), (float, np.ndarray.tolist)],
)
def test_other_element_types(dtype, container):
    rows = np.clip(40 * X, 0, 255).astype(dtype)
    assert_optimal(fa.fit(container(rows), y.tolist()), rows, y)


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frame_of_mixed_types_keeps_its_names(library):
    columns = {"z": X[:, 0], "a": X[:, 1] > 0, "m": (10 * X[:, 2]).astype(int)}
    model = fa.fit(library.DataFrame(columns), library.Series(NAMES[y]))
    assert model.feature_names == ("z", "a", "m")
    assert_optimal(model, np.column_stack(list(columns.values())), NAMES[y])


LABELS = {
    "int8": np.int8([5, -3, 100])[y],
    "uint64": np.uint64([2**64 - 1, 0, 2**64 - 2])[y],
    "far-apart": np.int64([10**15, -(10**15), 7])[y],
    "whole-floats": np.array([2.0, -1.0, 0.0])[y],
    "bool": y == 1,
    "text": NAMES[y],
    "bytes": NAMES.astype("S")[y],
    "string-dtype": NAMES.astype("T")[y],
    "objects": NAMES.astype(object)[y],
    "list": NAMES[y].tolist(),
    "dates": np.array(["2020-03-01", "1999-01-01", "2005-06-07"], "M8[D]")[y],
    "series": pd.Series(NAMES[y], index=np.arange(90)[::-1]),
    "nullable": pd.Series(y + 4, dtype="Int64"),
    "categorical": pd.Categorical(NAMES[y], categories=["pear", "unused", "fig", "apple"]),
}


@pytest.mark.parametrize("kind", LABELS)
def test_label_types(kind):
    labels = LABELS[kind]
    classes, indices = np.unique(np.asarray(labels), return_inverse=True)
    model = fa.fit(X, labels)
    assert model.classes.tolist() == classes.tolist()
    if isinstance(labels, np.ndarray):
        assert model.classes.dtype == labels.dtype
    assert_optimal(model, X, indices)
    assert model.predict(X).tolist() == classes[model.predict_proba(X).argmax(axis=1)].tolist()


@pytest.mark.parametrize("pair", [[0, 1], [1, -1], [False, True], ["yes", "no"], [0.0, 1.0]])
def test_sigmoid_scores_the_later_of_two_labels(pair):
    labels = np.array(pair)[y % 2]
    model = fa.fit(X, labels, unit="sigmoid")
    assert model.theta.shape == (1, 4)
    assert model.classes.tolist() == sorted(pair)
    assert_optimal(model, X, labels == max(pair), unit="sigmoid")


def test_two_class_softmax_is_the_sigmoid_at_half_the_penalty():
    pair = fa.fit(X, y == 0, l2=2, tol=1e-12)
    single = fa.fit(X, y == 0, unit="sigmoid", l2=1, tol=1e-12)
    assert pair.theta.shape == (2, 4)
    assert_allclose(pair.predict_proba(X), single.predict_proba(X), atol=1e-5)


def test_multi_label_targets():
    rows, tags = make_problem("sigmoid", k=3)
    model = fa.fit(rows, tags.astype(bool), unit="sigmoid")
    assert model.classes is None
    assert_optimal(model, rows, tags, unit="sigmoid")
    named = fa.fit(rows, pd.DataFrame(tags, columns=["a", "b", "c"]), unit="sigmoid")
    assert named.classes.tolist() == ["a", "b", "c"]
    assert named.predict(rows).shape == tags.shape


@pytest.mark.parametrize("unit", UNITS)
def test_integer_weights_act_as_repeated_rows(unit):
    rows, target = make_problem(unit)
    counts = np.random.default_rng(0).integers(0, 4, len(rows))
    rows[counts == 0] *= 1e6
    model = fa.fit(rows, target, unit=unit, sample_weight=counts)
    assert_optimal(model, rows.repeat(counts, axis=0), target.repeat(counts), unit=unit)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_soft_labels_act_as_weighted_copies(dtype):
    soft = special.softmax(X * (X > 0.5), axis=1)
    soft[:10] = np.eye(3)[y[:10]]
    model = fa.fit(X, soft.astype(dtype))
    assert_array_equal(model.classes, np.arange(3))
    assert_optimal(model, X.repeat(3, axis=0), np.tile([0, 1, 2], 90), sample_weight=soft.ravel())


@pytest.mark.parametrize(("unit", "k"), [("softmax", 3), ("sigmoid", 2)])
def test_class_weights_multiply_sample_weights(unit, k):
    indices, weights = y % k, np.linspace(0.1, 3, 90) * (1 + y)
    labels = NAMES[indices]
    balanced = weights.sum() / (k * np.bincount(indices, weights))
    for class_weight, factors in [("balanced", balanced), ({"apple": 5}, np.array([1, 5, 1]))]:
        model = fa.fit(X, labels, unit=unit, sample_weight=weights, class_weight=class_weight)
        assert_optimal(model, X, labels, unit=unit, sample_weight=weights * factors[indices])


def test_a_class_without_weight_stays_with_negligible_probability():
    model = fa.fit(X, y, sample_weight=y != 1)
    assert_array_equal(model.classes, [0, 1, 2])
    assert model.predict_proba(X)[:, 1].max() < 1e-4
    reached = objective(model.theta, X, y, sample_weight=y != 1)
    assert reached == pytest.approx(optimum(X[y != 1], y[y != 1]), rel=1e-5)


@pytest.mark.parametrize("unit", UNITS)
def test_sparse_rows_are_never_made_dense(unit):
    m, n = 20_000, 100_000  # 16 GB if dense
    columns = np.random.default_rng(0).integers(n, size=m)
    rows = sparse.csr_array((np.ones(m), columns, np.arange(m + 1)), shape=(m, n))
    assert traced_peak(lambda: fa.fit(rows, columns % 2, unit=unit).predict(rows)) < m * n / 8


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("unit", UNITS)
def test_dense_rows_are_not_copied(unit, order):
    rows = np.random.default_rng(0).random((150_000, 100), np.float32)
    rows, target = np.asarray(rows, order=order), np.arange(len(rows)) % 2
    assert traced_peak(lambda: fa.fit(rows, target, unit=unit)) < rows.nbytes / 2
