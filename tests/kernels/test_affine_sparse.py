"""linear and loss_and_grad on SciPy sparse X."""

import numpy as np
import pytest
import scipy.sparse as sp
from support.affine import check_linear, check_loss_and_grad
from support.checks import assert_same_bits, rejects
from support.layouts import guarded, read_only, strided, unaligned
from support.process import linux_only
from support.samples import UNITS, problem

import fastact as fa

BUFFERS = ["data", "indices", "indptr"]
SIZES = [(0, 3, 2), (5, 0, 2), (1, 1, 1), (1, 40, 3), (33, 1, 2), (3001, 30, 3), (20, 5003, 4)]
SIZES += [(67, 45, k) for k in (1, 2, 7, 8, 9, 16, 17, 33, 77, 257)]


@pytest.fixture(params=[sp.csr_array, sp.csc_array], ids=["csr", "csc"])
def compress(request):
    return request.param


def thinned(rng, *size, **options):
    """A problem whose X is mostly zero, with empty rows and columns among the rest."""
    theta, X, y = problem(rng, *size, **options)
    X[rng.random(X.shape) < 0.8] = X[2::7] = X[:, 2::7] = 0
    return theta, X, y


def rebuffered(X, change, names=BUFFERS):
    """Assign the buffers directly, since SciPy's constructors would tidy them."""
    for name in names:
        setattr(X, name, change(getattr(X, name)))
    return X


def check_both(theta, X, y):
    check_linear(theta, X)
    check_loss_and_grad(theta, X, y)


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_awkward_sizes(compress, size, index_type, dtype, rng):
    theta, X, y = thinned(rng, *size, dtype=dtype)
    check_both(theta, rebuffered(compress(X), lambda a: a.astype(index_type), BUFFERS[1:]), y)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("soft", [False, True])
def test_units_weights_penalty_and_out(compress, unit, soft, dtype, rng):
    theta, X, y = thinned(rng, 131, 23, 5, dtype=dtype, unit=unit, soft=soft)
    X, options = compress(X), {"unit": unit, "sample_weight": rng.uniform(0, 3, 131), "l2": 0.7}
    check_loss_and_grad(theta, X, y, **options)
    out = strided(theta)
    loss, grad = fa.loss_and_grad(theta, X, y, out=out, **options)
    assert grad is out
    assert_same_bits((loss, out), fa.loss_and_grad(theta, X, y, **options))


@pytest.mark.parametrize("build", [sp.csr_matrix, sp.csc_matrix, sp.coo_array, sp.lil_matrix])
@pytest.mark.parametrize("kind", [np.float64, np.int64, np.uint8, bool])
def test_other_containers_and_value_types(build, kind, rng):
    theta, X, y = thinned(rng, 40, 23, 5)
    check_both(theta, build(np.abs(4 * X).astype(kind)), y)


def test_no_stored_entries(compress, rng):
    theta, X, y = problem(rng, 40, 23, 5)
    check_both(theta, compress(X.shape), y)


def test_unsorted_duplicate_entries_are_summed_and_left_in_place(compress, dtype, rng):
    theta, _, y = problem(rng, 30, 30, 5, dtype)
    values = (rng.integers(-8, 9, 600) / 4).astype(dtype)
    X = compress((values, rng.integers(30, size=600), np.arange(0, 601, 20)), shape=(30, 30))
    before = tuple(getattr(X, name).copy() for name in BUFFERS)
    check_both(theta, X, y)
    assert_same_bits(tuple(getattr(X, name) for name in BUFFERS), before)


@pytest.mark.parametrize(
    "change",
    [
        read_only,
        strided,
        unaligned,
        pytest.param(lambda a: guarded(a, "start"), id="guarded start", marks=linux_only),
        pytest.param(lambda a: guarded(a, "end"), id="guarded end", marks=linux_only),
    ],
)
def test_unusual_buffers(compress, change, dtype, rng):
    theta, X, y = thinned(rng, 41, 23, 5, dtype=dtype)
    odd, X = rebuffered(compress(X), change), compress(X)
    assert_same_bits(fa.linear(change(theta), odd), fa.linear(theta, X))
    assert_same_bits(fa.loss_and_grad(change(theta), odd, y), fa.loss_and_grad(theta, X, y))


def test_thread_count_does_not_change_the_bits(compress, dtype, rng):
    theta, X, y = thinned(rng, 6007, 200, 19, dtype=dtype)
    X, results = compress(X), []
    for count in (1, 2, 5):
        fa.set_num_threads(count)
        results.append((fa.linear(theta, X), *fa.loss_and_grad(theta, X, y)))
        assert_same_bits(results[-1], results[0])


def test_nan_is_reported_by_row(compress, rng):
    theta, X, y = thinned(rng, 70, 9, 3)
    X[37, 5] = X[53, 0] = np.nan
    assert np.isnan(fa.linear(theta, compress(X))).all(1).nonzero()[0].tolist() == [37, 53]
    with rejects("X", row=37):
        fa.loss_and_grad(theta, compress(X), y)


@pytest.mark.parametrize(
    ("buffer", "position", "value"),
    [
        ("indices", 0, -1),
        ("indices", 100, 20),
        ("indices", -1, 2**31 - 1),
        ("indices", 100, 2**32),
        ("indptr", 0, -5),
        ("indptr", 7, 3),
        ("indptr", 7, 10**9),
        ("indptr", -1, 401),
    ],
)
def test_indices_out_of_range_are_refused(compress, buffer, position, value, rng):
    theta, X, y = problem(rng, 20, 20, 3)
    index_type = np.int32 if value < 2**31 else np.int64
    X = rebuffered(compress(X), lambda a: a.astype(index_type), BUFFERS[1:])
    getattr(X, buffer)[position] = value
    with rejects("X"):
        fa.linear(theta, X)
    with rejects("X"):
        fa.loss_and_grad(theta, X, y)


@pytest.mark.parametrize("buffer", BUFFERS)
def test_truncated_buffers_are_refused(compress, buffer, rng):
    theta, X, y = problem(rng, 20, 20, 3)
    with rejects("X"):
        fa.loss_and_grad(theta, rebuffered(compress(X), lambda a: a[:-2].copy(), [buffer]), y)


def test_a_few_entries_in_very_wide_rows(dtype, rng):
    X = sp.random_array((3, 9000), density=0.002, format="csr", dtype=dtype, rng=rng)
    theta = rng.normal(size=(7, 9001)).astype(dtype)
    assert_same_bits(fa.linear(theta, X), fa.Model(theta).decision_function(X))
    for l2 in (0.0, 0.7):
        found = fa.loss_and_grad(theta, X, [6, 0, 2], l2=l2)
        expected = fa.loss_and_grad(
            theta.astype(float), X.toarray().astype(float), [6, 0, 2], l2=l2
        )
        for left, right in zip(found, expected, strict=True):
            np.testing.assert_allclose(left, right, rtol=1e-5, atol=1e-6)
    X.indices[-1] = 9000
    with pytest.raises(ValueError, match="out of range in row 2"):
        fa.linear(theta, X)
