"""Inputs on which common implementations overflow, cancel or lose a tail."""

import numpy as np
import pytest

import fastact as fa

INF, NAN = np.inf, np.nan
TAIL = 2.8625185805493937e-20  # exp(-45)
f16, f32, f64 = np.float16, np.float32, np.float64


def long_column():
    x = np.full((100_000, 2), -17, f32)
    x[0] = 0
    return fa.softmax(x, axis=0)[0]


def confident_binary():
    return np.stack(fa.binary_cross_entropy([-45.0, 45.0], [0, 1], return_grad=True))


# Each case is a call, its answer, and the relative precision to which that answer is written.
CASES = {
    "one infinite score": (lambda: fa.softmax([2, INF, -3]), f64([0, 1, 0]), 0),
    "two infinite scores": (lambda: fa.softmax([INF, INF]), f64([NAN, NAN]), 0),
    "no possible class": (lambda: fa.softmax([-INF, -INF]), f64([NAN, NAN]), 0),
    "nan beside -inf": (lambda: fa.softmax([-INF, NAN]), f64([NAN, NAN]), 0),
    "all excluded": (lambda: fa.softmax([1.0, 2.0], where=[False, False]), f64([0, 0]), 0),
    "unsigned scores": (lambda: fa.softmax(np.uint8([1, 3])), f64([0.11920292, 0.88079708]), 5e-8),
    "cold overflow": (lambda: fa.softmax(f32([3e38, 2e38]), temperature=0.5), f32([1, 0]), 0),
    "long column": (long_column, f32([0.995877] * 2), 1e-6),
    "confident log_softmax": (lambda: fa.log_softmax([45.0, 0.0])[0], f64(-TAIL), 2e-15),
    "logsumexp near 0": (lambda: fa.logsumexp([0.0, -50.0]), f64(1.9287498e-22), 5e-8),
    "float16 sum overflow": (lambda: fa.logsumexp(np.zeros(70_000, f16)), f16(11.156), 0),
    "masked": (lambda: fa.logsumexp(np.ma.array([0, 9, 0], mask=[0, 1, 0])), np.log(2), 2e-15),
    "empty logsumexp": (lambda: fa.logsumexp(np.empty((2, 0)), -1), f64([-INF, -INF]), 0),
    "empty softmax": (lambda: fa.softmax(np.empty((2, 0))), np.empty((2, 0)), 0),
    "sigmoid tail": (lambda: fa.sigmoid(f32(-25)), f32(1.3887944e-11), 3e-7),
    "softplus tail": (lambda: fa.softplus(25.0), f64(25.000000000013888), 6e-16),
    "saturated slope": (lambda: fa.sigmoid_backward(45.0, 1.0), f64(TAIL), 2e-15),
    "infinite binary scores": (
        lambda: fa.binary_cross_entropy([INF, -INF, INF], [1, 0, 0]),
        f64([0, 0, INF]),
        0,
    ),
    "confident binary": (confident_binary, f64([[TAIL, TAIL], [TAIL, -TAIL]]), 2e-15),
    "zero target on -inf": (
        lambda: fa.cross_entropy([[0, 0, -INF]], [[0.5, 0.5, 0]]),
        np.log([2]),
        2e-15,
    ),
    "huge equal logits": (lambda: fa.cross_entropy(f32([[3e9] * 3]), [0]), np.log(f32([3])), 1e-6),
}


@pytest.mark.parametrize("case", CASES)
def test_right_answer(case):
    call, expected, precision = CASES[case]
    np.testing.assert_allclose(call(), expected, rtol=precision, strict=True)
