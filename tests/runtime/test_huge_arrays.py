"""Arrays of over 2**31 elements, whose last entries a 32-bit index would miss."""

import numpy as np
import pytest

import fastact as fa

pytestmark = pytest.mark.huge
COLUMNS = 1024
ROWS = 2**21 + 3


@pytest.fixture
def x():
    """Zeros but for a 20 in the last entry. Pages that are only read take no memory."""
    array = np.zeros((ROWS, COLUMNS), np.float32)
    array[-1, -1] = 20
    return array


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_ufunc(x):
    flat = fa.sigmoid(x, out=x).ravel()
    assert_close([flat[:-1].min(), flat[:-1].max(), flat[-1]], [0.5, 0.5, 1])


@pytest.mark.parametrize("axis", [0, 1, None])
def test_softmax_and_logsumexp(x, axis):
    length = x.size if axis is None else x.shape[axis]
    total = length - 1 + np.exp(20)
    assert_close(np.ravel(fa.logsumexp(x, axis))[-1], np.log(total))
    fa.softmax(x, axis, out=x)
    assert_close(
        [x[0, 0], x[-1, -1]], [1 / (total if axis is None else length), np.exp(20) / total]
    )
    assert_close(x.sum(dtype=np.float64), x.size / length)


def test_more_rows_than_a_32_bit_index_holds(x):
    column = x.reshape(-1, 1)
    assert fa.softmax(column, out=column).min() == column.max() == 1


def test_cross_entropy(x):
    losses = fa.cross_entropy(x, np.zeros(ROWS, np.uint8))
    assert_close(losses[:-1], np.log(COLUMNS))
    assert_close(losses[-1], np.log(COLUMNS - 1 + np.exp(20)))


@pytest.mark.parametrize("order", ["C", "F"])
def test_linear_and_its_gradient(x, order):
    X = x.ravel().reshape(x.shape, order=order)
    theta = np.ones((1, COLUMNS + 1))
    scores = fa.linear(theta, X)
    assert (scores[:-1] == 1).all()
    assert scores[-1, 0] == 21
    loss, grad = fa.loss_and_grad(theta, X, np.ones(ROWS), unit="linear")
    assert loss == 200
    assert grad[0].tolist() == [0] * (COLUMNS - 1) + [400, 20]
