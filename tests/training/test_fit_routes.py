"""Problems large enough to take the solver's sampled, swept and row-space routes."""

import warnings

import numpy as np
import pytest
from problems import assert_optimal, draw_targets, make_problem, objective, optimum
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from support.process import linux_only, run_python

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")


def assert_no_better_fit(X, y, l2, solver):
    """scikit-learn carries on from fastact's answer, in float64 and to a far tighter tolerance."""
    model = fa.fit(X, y, l2=l2)
    peer = LogisticRegression(C=1 / l2, solver=solver, tol=1e-11, max_iter=500, warm_start=True)
    peer.coef_, peer.intercept_ = model.theta[:, :-1].copy(), model.theta[:, -1].copy()
    with warnings.catch_warnings(action="ignore"):  # its line search ends in rounding error
        peer.fit(X.astype(np.float64), y)
    best = objective(np.column_stack([peer.coef_, peer.intercept_]), X, y, l2=l2)
    assert objective(model.theta, X, y, l2=l2) <= best * (1 + 1e-5)
    return model


@pytest.mark.parametrize("seed", range(3))
def test_rare_columns_that_a_sample_of_rows_misses(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((6000, 80)) < 10 ** rng.uniform(-3.3, -0.3, 80)).astype(np.float32)
    assert_no_better_fit(X, draw_targets(rng, X, "softmax", 12, 4), 1e-3, "newton-cholesky")


def test_many_nearly_separable_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 25)) @ rng.normal(size=(25, 50)) + rng.normal(0, 1e-2, (500, 50))
    assert_no_better_fit(X, draw_targets(rng, X, "softmax", 20, 10), 1e-2, "newton-cholesky")


@pytest.mark.parametrize("k", [5, 37])
def test_sweeps_alone_finish_wide_sparse_rows(k):
    rng = np.random.default_rng(k)
    rows, words = np.repeat(np.arange(600), 16), (5000 ** rng.random(9600)).astype(int) - 1
    X = sparse.csr_array((np.full(9600, 0.25), (rows, words)), shape=(600, 5000))
    model = assert_no_better_fit(X, draw_targets(rng, X, "softmax", k), 0.3, "newton-cg")
    assert model.report.n_iter <= 2


def test_wide_correlated_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 40)) / np.arange(1, 41) @ rng.normal(size=(40, 2000)) + 3
    assert_no_better_fit(X, draw_targets(rng, X, "softmax", 6), 1.0, "newton-cg")


@linux_only
def test_a_signal_interrupts_a_long_fit():
    script = """
import signal, numpy as np, fastact as fa
rng = np.random.default_rng(0)
X, y, steps = rng.random((20_000, 200), np.float32), rng.integers(50, size=20_000), []
signal.signal(signal.SIGALRM, signal.default_int_handler)
def interrupt_soon(step):
    steps.append(step)
    if len(steps) == 1:
        signal.setitimer(signal.ITIMER_REAL, 1e-3)
try:
    fa.fit(X, y, tol=0, callback=interrupt_soon)
except KeyboardInterrupt:
    print("interrupted", len(steps) < 5)
"""
    assert run_python(script) == "interrupted True"


@pytest.mark.parametrize("size", [1e4, 1e5])
def test_a_nearly_equal_pair_of_columns_among_wide_sparse_ones(size):
    """The reference has the pair rotated into its sum and difference, which leaves the optimum."""
    rng = np.random.default_rng(0)
    others = sparse.random_array((2500, 3000), density=2e-3, rng=rng)
    start, length = size * rng.normal(size=2500), rng.normal(size=2500)
    y = length + rng.logistic(size=2500) > 0

    def least(*pair):
        return fa.fit(sparse.hstack([others, np.column_stack(pair)]), y).report.objective

    rotated = least((2 * start + length) / np.sqrt(2), length / np.sqrt(2))
    assert least(start, start + length) == pytest.approx(rotated, rel=1e-5)


@pytest.mark.parametrize(("m", "n", "l2"), [(100, 5000, 1e-4), (1500, 400, 0.0)])
def test_badly_scaled_sparse_least_squares(m, n, l2):
    rng = np.random.default_rng(0)
    X = sparse.random_array((m, n), density=0.015, rng=rng) * 10 ** rng.uniform(-2, 2, n)
    y, weights = rng.normal(size=m), 10 ** rng.uniform(-3, 3, m)
    options = {"unit": "linear", "l2": l2, "sample_weight": weights}
    model = fa.fit(X, y, **options)
    assert_optimal(model, X, y, **options)
    assert model.report.n_iter < 10


@pytest.mark.parametrize("unit", ["softmax", "sigmoid", "linear"])
def test_empty_columns_change_nothing(unit):
    X, y = make_problem(unit)
    places = np.array([3, 40, 41, 777, 9000, 49_999])
    spread = sparse.csr_array(X) @ sparse.csr_array((np.ones(6), (range(6), places)), (6, 50_000))
    start = np.ones((4 if unit == "softmax" else 1, 50_001))
    for init in (None, start):
        theta = fa.fit(spread, y, unit=unit, init=init).theta
        assert np.flatnonzero(theta.any(axis=0)).tolist() == [*places, 50_000]
        found = objective(theta[:, [*places, -1]], X, y, unit=unit)
        assert found == pytest.approx(optimum(X, y, unit=unit), rel=1e-5)
    with pytest.raises(ValueError, match="column 777 is so large"):
        fa.fit(spread * np.where(np.arange(50_000) == 777, 1e200, 1), y, unit=unit)
