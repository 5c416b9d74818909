"""Generated training problems, and a float64 reference solver that shares no code with fastact."""

import tracemalloc

import numpy as np
from scipy import linalg, sparse, special
from support.layouts import WRITABLE_LAYOUTS, read_only

UNITS = ("softmax", "sigmoid", "linear")


def three_blobs():
    y = np.arange(90) % 3
    return np.random.default_rng(0).normal(size=(90, 3)) + np.eye(3)[y], y


def draw_targets(rng, X, unit, k, signal=2.0):
    """Noisy targets from a random linear layer. With k = 1 they form a vector."""
    scores = X @ rng.normal(size=(X.shape[1], k))
    scores = signal * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if unit == "softmax":
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        y[:k] = np.arange(k)
        return y
    y = scores + rng.logistic(size=scores.shape)
    if unit == "sigmoid":
        y = (y > 0).astype(int)
    return y[:, 0] if k == 1 else y


def make_problem(unit="softmax", m=300, n=6, k=None, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n))
    return X, draw_targets(rng, X, unit, k or (4 if unit == "softmax" else 1))


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def scores_of(theta, X):
    theta = np.asarray(theta, np.float64)
    return dense(X) @ theta[:, :-1].T + theta[:, -1]


def _target_matrix(y, unit):
    y = np.asarray(y)
    if y.ndim == 2 or unit == "linear":
        return y.reshape(len(y), -1).astype(np.float64)
    one_hot = (y[:, None] == np.unique(y)).astype(np.float64)
    return one_hot if unit == "softmax" else one_hot[:, 1:]


def _row_losses(scores, targets, unit):
    if unit == "softmax":
        below = scores - scores.max(axis=1, keepdims=True)  # keeps a confident row's tiny loss
        return (targets * (np.logaddexp.reduce(below, axis=1, keepdims=True) - below)).sum(axis=1)
    if unit == "sigmoid":
        return np.logaddexp(0, (1 - 2 * targets) * scores).sum(axis=1)
    return ((scores - targets) ** 2).sum(axis=1) / 2


def objective(theta, X, y, *, unit="softmax", l2=1.0, sample_weight=None):
    losses = _row_losses(scores_of(theta, X), _target_matrix(y, unit), unit)
    weights = 1.0 if sample_weight is None else np.asarray(sample_weight, np.float64)
    return (weights * losses).sum() + l2 / 2 * (theta[:, :-1] ** 2).sum()


def _whiten(X, l2, fit_intercept):
    """Return the design and the penalty matrix in coordinates where they sum to the identity."""
    if fit_intercept:
        X = X - X.mean(axis=0)
    if X.shape[1] > len(X):  # the optimum lies in the span of the rows
        X = np.linalg.qr(X.T, mode="r").T
    m, n = X.shape
    stacked = np.vstack([X, np.sqrt(l2) * np.eye(n)])
    if fit_intercept:
        stacked = np.column_stack([stacked, np.arange(m + n) < m])
    norms = np.linalg.norm(stacked, axis=0)
    basis = linalg.orth(stacked[:, norms > 0] / norms[norms > 0], rcond=1e-11)
    return basis[:m], basis[m:].T @ basis[m:]


def _mean_and_curvature(scores, unit):
    identity = np.eye(scores.shape[1])
    if unit == "softmax":
        p = special.softmax(scores, axis=1)
        return p, p[:, :, None] * (identity - p[:, None, :])
    if unit == "sigmoid":
        p = special.expit(scores)
        return p, (p * (1 - p))[:, :, None] * identity
    return scores, np.ones_like(scores)[:, :, None] * identity


def optimum(X, y, *, unit="softmax", l2=1.0, sample_weight=None, fit_intercept=True):
    """The least objective, by damped Newton steps on the full Hessian."""
    design, penalty = _whiten(dense(X), l2, fit_intercept)
    targets = _target_matrix(y, unit)
    weights = np.ones(len(design)) if sample_weight is None else np.asarray(sample_weight, float)
    k = targets.shape[1]

    def value(coef):
        losses = _row_losses(design @ coef.T, targets, unit)
        return weights @ losses + np.vdot(coef @ penalty, coef) / 2

    coef = np.zeros((k, design.shape[1]))
    for _ in range(200):
        mean, curvature = _mean_and_curvature(design @ coef.T, unit)
        gradient = (mean - targets).T * weights @ design + coef @ penalty
        blocks = [
            [design.T * (weights * curvature[:, a, b]) @ design for b in range(k)] for a in range(k)
        ]
        hessian = np.block(blocks) + np.kron(np.eye(k), penalty)
        if unit == "softmax":  # adding one vector to every row changes nothing: pin that direction
            hessian += np.kron(np.ones((k, k)), sum(blocks[a][a] for a in range(k)) / k**2)
        step = linalg.cho_solve(linalg.cho_factor(hessian), gradient.ravel()).reshape(coef.shape)
        current, decrement = value(coef), np.vdot(gradient, step)
        if decrement <= 1e-11 * current:
            return current
        length = 1.0
        while value(coef - length * step) > current - length * decrement / 4:
            length /= 2
        if length < 1e-3 and decrement <= 1e-8 * current:  # huge scores round the rest away
            return current
        coef = coef - length * step
    raise AssertionError("the reference solver did not converge")


def assert_optimal(model, X, y, *, fit_intercept=True, within=1e-5, **options):
    best = optimum(X, y, fit_intercept=fit_intercept, **options)
    gap = objective(model.theta, X, y, **options) / best - 1
    assert -1e-7 <= gap <= within, f"relative distance from the optimum is {gap:.3g}"
    assert model.report.converged


def assert_same_model(actual, expected):
    assert (actual.unit, actual.feature_names) == (expected.unit, expected.feature_names)
    np.testing.assert_array_equal(actual.theta, expected.theta, strict=True)
    assert actual.theta.tobytes() == expected.theta.tobytes()
    np.testing.assert_array_equal(actual.classes, expected.classes, strict=True)


def replaced(array, index, value):
    """A copy with one entry or row replaced, in a type that can hold the value."""
    copy = np.array(array, np.result_type(array, np.asarray(value)))
    copy[index] = value
    return copy


def traced_peak(call):
    """The most bytes that Python and NumPy hold at once during the call."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _compressed(X, container, index_type):
    """Read-only buffers, with each entry split in two and the indices in falling order."""
    clean = container(X)
    lines = np.repeat(np.arange(len(clean.indptr) - 1), np.diff(clean.indptr))
    order = np.repeat(np.lexsort((-clean.indices, lines)), 2)
    messy = container(X)
    messy.data = read_only(clean.data[order] / 2)
    messy.indices = read_only(clean.indices[order].astype(index_type))
    messy.indptr = read_only((2 * clean.indptr).astype(index_type))
    messy.has_sorted_indices = messy.has_canonical_format = False
    return messy


# Ways to hold the same float matrix.
LAYOUTS = {
    "c": np.ascontiguousarray,
    **WRITABLE_LAYOUTS,
    "read-only": read_only,
    "csr-matrix": sparse.csr_matrix,
    "csc-array": sparse.csc_array,
    "coo": sparse.coo_array,
    "messy-csr32": lambda X: _compressed(X, sparse.csr_array, np.int32),
    "messy-csr64": lambda X: _compressed(X, sparse.csr_array, np.int64),
    "messy-csc32": lambda X: _compressed(X, sparse.csc_matrix, np.int32),
    "messy-csc64": lambda X: _compressed(X, sparse.csc_array, np.int64),
}


def corrupt_sparse(X, container, part, value):
    """A sparse copy of X, with one entry of its `indices` or `indptr` overwritten."""
    matrix = container(X)
    getattr(matrix, part)[2] = value
    return matrix


SPARSE_CORRUPTIONS = [
    (container, part, value)
    for container in (sparse.csr_array, sparse.csc_array)
    for part in ("indices", "indptr")
    for value in (-1, 10**6)
]
