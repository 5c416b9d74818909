"""Model's predictions, against SciPy in float64."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    LAYOUTS,
    SPARSE_CORRUPTIONS,
    corrupt_sparse,
    replaced,
    scores_of,
    traced_peak,
)
from scipy import sparse, special

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")

METHODS = ["decision_function", "predict", "predict_proba", "predict_log_proba", "top_k"]
TOLERANCE = {np.float16: 2**-11, np.float32: 2e-5, np.float64: 1e-12}
HEADS = [("softmax", 5), ("sigmoid", 1), ("sigmoid", 3), ("linear", 1), ("linear", 3)]


def random_case(unit="softmax", k=5, m=37, n=7, **options):
    rng = np.random.default_rng([k, m, n])
    theta = rng.normal(size=(k, n + 1)) / np.sqrt(n)
    return fa.Model(theta, unit=unit, **options), rng.normal(size=(m, n))


def call(model, method, X):
    return model.top_k(X, 2)[1] if method == "top_k" else getattr(model, method)(X)


def check_predictions(model, rows, values, dtype):
    def check(actual, expected):
        assert (actual.dtype, actual.shape) == (dtype, expected.shape)
        assert_allclose(actual, expected, rtol=TOLERANCE[dtype], atol=TOLERANCE[dtype])

    scores = scores_of(model.theta, values)
    one_row = len(model.theta) == 1
    decision = scores[:, 0] if one_row else scores
    check(model.decision_function(rows), decision)
    if model.unit == "linear":
        check(model.predict(rows), decision)
        return
    if model.unit == "softmax":
        log_p, labels = special.log_softmax(scores, axis=1), model.classes[scores.argmax(axis=1)]
    elif one_row:
        log_p, labels = special.log_expit(scores * [-1, 1]), model.classes[1 * (decision > 0)]
    else:
        log_p, labels = special.log_expit(scores), scores > 0
    check(model.predict_log_proba(rows), log_p)
    check(model.predict_proba(rows), np.exp(log_p))
    assert_array_equal(model.predict(rows), labels)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 300), (2, 17), (33, 8), (517, 65)])
@pytest.mark.parametrize(
    ("unit", "k"), HEADS + [("softmax", k) for k in (2, 3, 8, 10, 17, 100, 1003)]
)
def test_shapes(unit, k, m, n, dtype):
    model, X = random_case(unit, k, m, n)
    check_predictions(model, X.astype(dtype), X.astype(dtype), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("unit", "k"), HEADS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, unit, k, dtype):
    model, X = random_case(unit, k)
    X = (X * (abs(X) > 0.7)).astype(dtype)
    X[3] = 0
    check_predictions(model, LAYOUTS[layout](X), X, dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.int64, bool])
def test_other_element_types(dtype):
    model, X = random_case(m=3001)
    X = abs(2 * X).astype(int).astype(dtype)
    check_predictions(model, X, X, dtype if dtype is np.float16 else np.float64)
    check_predictions(model, X[:5].tolist(), X[:5], np.float64)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("unit", "k"), [("softmax", 5), ("sigmoid", 1)])
def test_one_sample_and_no_samples(unit, k, method):
    model, X = random_case(unit, k)
    batch = call(model, method, X)
    for sample in (X[4], X[4].tolist(), np.asfortranarray(X)[4]):
        result = call(model, method, sample)
        assert np.shape(result) == batch.shape[1:]
        assert_allclose(result, batch[4], rtol=1e-12)
    assert call(model, method, X[:0]).shape == (0, *batch.shape[1:])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("unit", "theta"), [("softmax", [[0, 0], [1, 0]]), ("sigmoid", [[1, 0]])])
def test_extreme_scores_keep_their_tails(unit, theta, dtype):
    model, X = fa.Model(theta, unit=unit), dtype([[2000], [-2000], [45]])
    tail = np.exp(-45.0)
    assert_allclose(model.predict_log_proba(X), [[-2000, 0], [0, -2000], [-45, -tail]], rtol=1e-6)
    assert_allclose(model.predict_proba(X), [[0, 1], [1, 0], [tail, 1]], rtol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("k", "count"), [(2, 2), (5, 1), (5, 5), (300, 7), (300, 300)])
def test_top_k_is_best_first(k, count, container):
    model, X = random_case(k=k, classes=[f"class {i:03}" for i in range(k)])
    p = special.softmax(scores_of(model.theta, X), axis=1)
    order = np.argsort(-p, axis=1)[:, :count]
    labels, probabilities = model.top_k(container(X), count)
    assert_array_equal(labels, model.classes[order])
    assert_allclose(probabilities, np.take_along_axis(p, order, axis=1), rtol=1e-12)


def test_top_k_ranks_classes_whose_probabilities_underflow():
    model = fa.Model([[0, -3000], [0, 0], [0, -1000], [0, -2000]])
    assert model.top_k([0.0], 4)[0].tolist() == [1, 2, 3, 0]


def test_top_k_of_a_binary_model():
    model = fa.Model([[1.0, 0.0]], unit="sigmoid", classes=["no", "yes"])
    labels, probabilities = model.top_k([[2.0], [-1.0]], 2)
    assert labels.tolist() == [["yes", "no"], ["no", "yes"]]
    assert_allclose(probabilities, special.expit([[2, -2], [1, -1]]))


def test_ties_go_to_the_first_class():
    model, X = fa.Model(np.zeros((20, 2))), np.ones((40, 1))
    assert not model.predict(X).any()
    assert_array_equal(model.top_k(X, 3)[0], [[0, 1, 2]] * 40)


@pytest.mark.parametrize("count", [0, -1, 6, 1.5])
def test_top_k_refuses_an_impossible_count(count):
    model, X = random_case()
    with pytest.raises((ValueError, TypeError), match=r"\bk\b"):
        model.top_k(X, count)


@pytest.mark.parametrize("method", ["predict", "top_k"])
def test_ranking_builds_no_probability_matrix(method):
    model, X = random_case(k=500, m=20_000, n=4)
    assert traced_peak(lambda: call(model, method, X)) < 20_000 * 500


@pytest.mark.parametrize("method", ["predict_proba", "predict_log_proba"])
def test_out(method):
    model, X = random_case(k=7, m=500)
    predict = getattr(model, method)
    expected = predict(X)
    for out in (np.full_like(X, np.nan), np.empty_like(X, order="F"), np.empty((500, 14))[:, ::2]):
        assert predict(X, out=out) is out
        assert_allclose(out, expected, rtol=1e-12)
    for out in (np.empty((500, 6)), np.empty((500, 7), int), np.broadcast_to(0.0, X.shape)):
        with pytest.raises((ValueError, TypeError), match=r"\bout\b"):
            predict(X, out=out)
    for shift in (0, 100):
        shared = np.vstack([X, X])
        assert_allclose(predict(shared[:500], out=shared[shift:][:500]), expected, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS[2:])
def test_a_linear_model_has_no_probabilities(method):
    model, X = random_case("linear", 3)
    with pytest.raises((ValueError, TypeError), match="linear"):
        call(model, method, X)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "container", [np.float16, np.float32, np.float64, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("unit", "theta"), [("softmax", np.eye(3, 8)), ("sigmoid", np.eye(1, 8))])
def test_non_finite_rows_even_under_a_zero_weight(unit, theta, method, container, value):
    X = container(replaced(np.ones((300, 7)), ([117, 260], [6, 0]), value))
    with pytest.raises(ValueError, match=r"(?=.*\bX\b)(?=.*\b117\b)(?=.*NaN).*inf"):
        call(fa.Model(theta, unit=unit), method, X)


@pytest.mark.parametrize(
    "X",
    [
        *(np.ones(shape) for shape in [(), 6, 8, (2, 6), (2, 8), (2, 7, 1)]),
        *(np.ones((2, 7), dtype) for dtype in (complex, str)),
        sparse.csr_array((2, 8)),
        None,
        *(corrupt_sparse(np.ones((9, 7)), *corruption) for corruption in SPARSE_CORRUPTIONS),
    ],
)
def test_malformed_rows(X):
    with pytest.raises((ValueError, TypeError), match=r"\bX\b"):
        random_case()[0].predict_proba(X)


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frame_columns_must_be_those_trained_on(library):
    model, X = random_case(n=3, feature_names=["a", "b", "c"])
    check_predictions(model, library.DataFrame(dict(zip("abc", X.T, strict=True))), X, np.float64)
    check_predictions(model, X, X, np.float64)
    for names in ("acb", "abd", "ab", "abcd"):
        with pytest.raises(ValueError, match="column"):
            model.predict(library.DataFrame(dict.fromkeys(names, X[:, 0])))


def test_many_threads_share_a_fresh_model():
    model, X = random_case(k=12, m=4000, n=40)
    batches = [X[: 1 + 7 * i**2].astype([np.float32, np.float64][i % 2]) for i in range(24)] * 4
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.predict_proba, batches))
    for batch, result in zip(batches, results, strict=True):
        assert_array_equal(result, model.predict_proba(batch))
