"""Rare forms of input that each reach a check or a range of their own."""

import numpy as np
import pytest
from scipy import sparse
from support.checks import assert_ulp, rejects

import fastact as fa

THETA = np.array([[1.0, 2, 3, 4, 0]])


def lil_with_spare_data():
    matrix = sparse.lil_array(np.eye(4))
    matrix.data[0] = [1.0] * 1000
    return matrix


def coo_vector_out_of_range():
    vector = sparse.coo_array(np.ones(4))
    vector.coords[0][0] = 10**8
    return vector


MALFORMED = {
    "csr vector": lambda: sparse.csr_array((np.ones(1), [4], [0, 1]), shape=(4,)),
    "coo vector": coo_vector_out_of_range,
    "complex vector": lambda: sparse.csr_array(np.ones(4) * 1j),
    "bsr pointers": lambda: sparse.bsr_array((np.ones((1, 2, 2)), [0], [0, 10**7, 1]), (4, 4)),
    "bsr index": lambda: sparse.bsr_array((np.ones((1, 2, 2)), [-(2**31)], [0, 1]), (2, 4)),
    "lil": lil_with_spare_data,
}


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_sparse_input_is_refused(name):
    X = MALFORMED[name]()
    with rejects("X"):
        fa.linear(THETA, X)


@pytest.mark.parametrize("form", ["bsr", "coo", "dia", "dok", "lil"])
def test_other_sparse_formats(form):
    X = sparse.coo_array(np.eye(4)).asformat(form)
    assert fa.linear(THETA, X).ravel().tolist() == [1, 2, 3, 4]
    assert fa.linear(THETA, sparse.csr_array(np.ones(4))).tolist() == [10]


@pytest.mark.parametrize("length", [1000, 8192, 1_000_000])
def test_subnormal_terms_with_a_normal_sum(dtype, length):
    least = np.log(np.finfo(dtype).tiny)
    for below in np.linspace(0.2, np.log(length) - 0.5, 7):
        x = np.full(length, least - below, dtype)
        x[0] = 0
        assert_ulp(fa.log_softmax(x)[:1], -(length - 1) * np.exp(x[1:2].astype(np.longdouble)), 8)


def test_masked_logits_cannot_be_smoothed():
    with rejects("label_smoothing"):
        fa.cross_entropy(np.ma.array([[0.0, 0, 5]], mask=[[0, 0, 1]]), [0], label_smoothing=0.1)


def test_unit_as_a_numpy_string():
    assert fa.loss_and_grad(THETA, np.eye(4), np.zeros(4), unit=np.str_("linear"))[0] == 15
    assert fa.Model(THETA, unit=np.str_("linear")).predict(np.ones(4)) == 10


@pytest.mark.parametrize("weight", [1e-50, 1e50])
def test_weights_beyond_float32(weight):
    X, weights = np.eye(4, dtype=np.float32), np.full(4, weight)
    loss, grad = fa.loss_and_grad(THETA, X, np.zeros(4), unit="linear", sample_weight=weights)
    np.testing.assert_allclose([loss, *grad[0]], weight * np.array([15, 1, 2, 3, 4, 10]))


def test_gradient_that_overflows_its_type():
    with pytest.raises(ValueError, match="overflows float32"):
        fa.loss_and_grad(np.zeros((2, 2), np.float32), [[1e300], [2]], [0, 1])


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("y", lambda: fa.cross_entropy(np.zeros((2, 0)), np.zeros((2, 0)))),
        ("axis", lambda: fa.softmax([1.0], axis=2**70)),
        ("x", lambda: fa.softmax([10**400, 1])),
        ("where", lambda: fa.softmax(np.ones((2, 2)), where=[[True], [True, False]])),
    ],
)
def test_refusals_name_the_argument(argument, call):
    with rejects(argument):
        call()


@pytest.mark.parametrize("offset", [0, 1, 7])
def test_outputs_large_enough_to_bypass_the_cache(rng, dtype, offset):
    pattern = rng.normal(size=1009).astype(dtype)
    x = np.tile(pattern, 4200)
    out = np.full(len(x) + offset + 1, np.nan, dtype)
    fa.sigmoid(x, out=out[offset:-1])
    np.testing.assert_array_equal(out[offset:-1], np.tile(fa.sigmoid(pattern), 4200))
    assert np.isnan(out[:offset]).all()
    assert np.isnan(out[-1])
