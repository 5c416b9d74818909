"""Compare linear and loss_and_grad with the references, allowing for cancellation in sums."""

import numpy as np
import scipy.sparse

import fastact as fa
from support import reference
from support.checks import assert_within


def _dense(X):
    return X.toarray() if scipy.sparse.issparse(X) else X


def _precision(*arrays):
    narrow = any(array.dtype in (np.float16, np.float32) for array in arrays)
    return np.finfo(np.float32 if narrow else np.float64).eps


def _score_sizes(theta, X):
    return np.abs(X, dtype=float) @ np.abs(theta[:, :-1], dtype=float).T + np.abs(theta[:, -1])


def check_linear(theta, X):
    scores, dense = fa.linear(theta, X), _dense(X)
    assert type(scores) is np.ndarray
    assert scores.dtype == (X.dtype if X.dtype.kind == "f" else np.float64)
    exact = reference.linear(theta, dense)
    rounding = np.finfo(scores.dtype).eps * np.abs(exact)
    assert_within(scores, exact, 16 * _precision(X) * _score_sizes(theta, dense) + rounding)


def check_loss_and_grad(theta, X, y, **options):
    loss, grad = fa.loss_and_grad(theta, X, y, **options)
    dense = _dense(X)
    exact_loss, exact_grad = reference.loss_and_grad(theta, dense, y, **options)
    assert isinstance(loss, float)
    assert grad.dtype == (theta.dtype if theta.dtype.kind == "f" else np.float64)
    row_sizes = options.get("sample_weight", 1) * (1 + _score_sizes(theta, dense).max(1))
    grad_sizes = row_sizes @ np.abs(reference.with_ones(dense)) + np.abs(exact_grad)
    assert_within(loss, exact_loss, 16 * _precision(X, theta) * (row_sizes.sum() + exact_loss))
    rounding = np.finfo(grad.dtype).eps * np.abs(exact_grad)
    assert_within(grad, exact_grad, 16 * _precision(X) * grad_sizes + rounding)
