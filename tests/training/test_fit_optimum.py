"""A default fit reaches the optimum, with no warning, on awkward and on published problems."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import (
    UNITS,
    assert_optimal,
    draw_targets,
    make_problem,
    objective,
    optimum,
    three_blobs,
)
from scipy import sparse
from sklearn import datasets, linear_model
from statsmodels.datasets import anes96, longley

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")

HEADS = [("softmax", 2), ("softmax", 5), ("sigmoid", 1), ("sigmoid", 3), ("linear", 2)]


def offsets(rng, X):
    return X + rng.choice([-1, 1], X.shape[1]) * 10 ** rng.uniform(0, 6, X.shape[1])


def wild_scales(rng, X):
    return X * 10 ** rng.uniform(-5, 5, X.shape[1])


def correlated(rng, X):
    rotation = np.linalg.qr(rng.normal(size=(X.shape[1],) * 2))[0]
    return X * np.logspace(2, -2, X.shape[1]) @ rotation


def indicators(rng, X):
    return np.column_stack([X, np.eye(4)[rng.integers(4, size=len(X))]])


DISTORTIONS = {
    "offsets": offsets,
    "wild-scales": wild_scales,
    "offsets-and-scales": lambda rng, X: wild_scales(rng, offsets(rng, X)),
    "tiny": lambda rng, X: X * 1e-8,
    "huge": lambda rng, X: X * 1e8,
    "correlated": correlated,
    "collinear": lambda rng, X: np.column_stack([X, X[:, 0], X[:, 1] - 2 * X[:, 2]]),
    "near-collinear": lambda rng, X: np.column_stack([X, X[:, 0] + rng.normal(0, 1e-4, len(X))]),
    "constant-columns": lambda rng, X: np.column_stack([X, np.zeros(len(X)), np.full(len(X), 7)]),
    "indicators": indicators,
    "heavy-tails": lambda rng, X: X * np.exp(1.5 * rng.normal(size=(len(X), 1))),
    "one-column": lambda rng, X: X[:, :1],
    "float32": lambda rng, X: X.astype(np.float32),
    "float32-scales": lambda rng, X: wild_scales(rng, X).astype(np.float32),
    "float32-offsets": lambda rng, X: (X + 1e4).astype(np.float32),
    "float32-correlated": lambda rng, X: correlated(rng, X).astype(np.float32),
    "sparse-offsets": lambda rng, X: sparse.csr_array(indicators(rng, X + 1e3)),
    "sparse-scales": lambda rng, X: sparse.csc_array(wild_scales(rng, X * (abs(X) > 1))),
}


def check_default_fit(X, y, **options):
    assert_optimal(fa.fit(X, y, **options), X, y, **options)


@pytest.mark.parametrize("l2", [0.0, 1e-3, 1.0])
@pytest.mark.parametrize(("unit", "k"), HEADS)
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_awkward_columns(distortion, unit, k, l2):
    X, y = make_problem(unit, m=403, n=9, k=k, seed=k)
    check_default_fit(DISTORTIONS[distortion](np.random.default_rng(k), X), y, unit=unit, l2=l2)


@pytest.mark.parametrize("seed", range(40))
def test_random_mixtures_of_difficulties(seed):
    rng = np.random.default_rng(seed)
    unit, k = HEADS[seed % len(HEADS)]
    X = rng.normal(size=(rng.integers(20, 700), rng.integers(3, 40)))
    y = draw_targets(rng, X, unit, k, signal=rng.uniform(0.5, 6))
    fit_intercept = seed % 4 > 0
    for distort in (correlated, indicators, wild_scales):
        if rng.random() < 0.5:
            X = distort(rng, X)
    weights = np.exp(2 * rng.normal(size=len(X))) if seed % 3 else None
    l2 = 10 ** rng.uniform(-3, 3)
    check_default_fit(X, y, unit=unit, l2=l2, sample_weight=weights, fit_intercept=fit_intercept)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("l2", [1e-4, 1.0])
@pytest.mark.parametrize(("unit", "k"), HEADS)
def test_more_columns_than_rows(unit, k, l2, dtype):
    X, y = make_problem(unit, m=40, n=300, k=k)
    check_default_fit(X.astype(dtype), y, unit=unit, l2=l2)


@pytest.mark.parametrize(("l2", "dtype"), [(1e-3, np.float64), (0.1, np.float32)])
@pytest.mark.parametrize(("unit", "k"), HEADS)
def test_wide_sparse_word_counts(unit, k, l2, dtype):
    rng = np.random.default_rng(1)
    rows, words = np.repeat(np.arange(120), 25), rng.zipf(1.2, 3000) % 6000
    X = sparse.csr_array((np.ones(3000, dtype), (rows, words)), shape=(120, 6000))
    check_default_fit(X, draw_targets(rng, X, unit, k), unit=unit, l2=l2)


@pytest.mark.parametrize("l2", [1e-4, 1.0])
@pytest.mark.parametrize(("unit", "counts"), [("softmax", [1, 2, 5, 300]), ("sigmoid", [3])])
def test_rare_classes_sorted_to_the_end(unit, counts, l2):
    y = np.repeat(np.arange(len(counts) + 1), [5000, *counts])
    X = np.random.default_rng(2).normal(size=(len(y), 8)) + np.eye(8)[y]
    check_default_fit(X, y, unit=unit, l2=l2)


@pytest.mark.parametrize("l2", [1e-6, 1e-2])
@pytest.mark.parametrize("unit", ["softmax", "sigmoid"])
def test_separable_classes_under_a_weak_penalty(unit, l2):
    X, y = three_blobs()
    check_default_fit(X + 10 * np.eye(3)[y], y if unit == "softmax" else y == 0, unit=unit, l2=l2)


@pytest.mark.parametrize(("m", "n", "k"), [(900, 5, 40), (1500, 120, 6), (30_000, 12, 3)])
def test_larger_shapes(m, n, k):
    X, y = make_problem(m=m, n=n, k=k)
    check_default_fit(correlated(np.random.default_rng(3), X).astype(np.float32), y, l2=0.1)


@pytest.mark.parametrize(
    ("name", "unit"), [("digits", "softmax"), ("wine", "softmax"), ("breast_cancer", "sigmoid")]
)
def test_unscaled_real_tables(name, unit):
    check_default_fit(*getattr(datasets, f"load_{name}")(return_X_y=True), unit=unit)


@pytest.mark.parametrize(
    ("scale", "shift", "l2", "log_loss"),
    [
        (1, 0, 1, 0.83746),
        (1, [1e6, 0, 0], 1, 0.83746),
        (1e-4, 0, 0, 0.83652),
        ([1e5, 1, 1e-3], 0, 0, 0.83652),
    ],
)
def test_log_loss_ignores_column_units(scale, shift, l2, log_loss):
    X, y = three_blobs()
    X = X * scale + shift
    log_p = fa.fit(X, y, l2=l2).predict_log_proba(X)
    assert -log_p[np.arange(90), y].mean() == pytest.approx(log_loss, abs=2e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("unit", UNITS)
def test_stopping_rule_ignores_the_scale_of_the_objective(unit, scale):
    X, y = make_problem(unit)
    check_default_fit(X, y, unit=unit, l2=scale, sample_weight=np.full(len(X), scale))


def test_anes96_log_likelihood():
    table = anes96.load_pandas().data
    X, y = table[["logpopul", "selfLR", "age", "educ", "income"]], table["PID"]
    published = pytest.approx(1461.922747312, abs=1e-6)  # Stata's, as statsmodels records it
    assert optimum(X, y, l2=0) == published
    assert objective(fa.fit(X, y, l2=0, tol=1e-12).theta, X, y, l2=0) == published


def test_longley_coefficients():
    certified = [  # NIST Statistical Reference Datasets, with the intercept last
        15.0618722713733,
        -0.0358191792925910,
        -2.02022980381683,
        -1.03322686717359,
        -0.0511041056535807,
        1829.15146461355,
        -3482258.63459582,
    ]
    data = longley.load_pandas()
    assert_allclose(fa.fit(data.exog, data.endog, unit="linear", l2=0).theta, [certified], 1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("unit", UNITS)
def test_coefficients_match_scikit_learn(unit, fit_intercept):
    X, y = make_problem(unit)
    weights = np.random.default_rng(4).uniform(0, 3, len(X))
    peer = linear_model.LogisticRegression(C=1 / 4, solver="newton-cg", tol=1e-10)
    peer = linear_model.Ridge(alpha=4) if unit == "linear" else peer
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of C, from 1.10 on
        peer.set_params(fit_intercept=fit_intercept).fit(X + 1, y, sample_weight=weights)
    theta = fa.fit(
        X + 1, y, unit=unit, l2=4, sample_weight=weights, fit_intercept=fit_intercept, tol=1e-12
    ).theta
    assert_allclose(theta[:, :-1], np.atleast_2d(peer.coef_), atol=2e-5)
    assert_allclose(theta[:, -1], peer.intercept_, atol=2e-5 if fit_intercept else 0)


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("sentinel", [-1e5, 9999999.0, 1e15, 3e38])
@pytest.mark.parametrize(
    ("unit", "k", "m"), [("sigmoid", 1, 1000), ("softmax", 4, 300), ("sigmoid", 1, 100_000)]
)
def test_an_outlier_does_not_hide_its_column(unit, k, m, sentinel, container):
    X, y = make_problem(unit, m=m, n=3, k=k)
    clean = fa.fit(X, y, unit=unit)
    # With the label that the clean model gives it, the new row leaves the optimum as it was.
    row = np.array([[0, sentinel, 0]])
    rows = container(np.vstack([X[:7], row, X[7:]]))
    model = fa.fit(rows, np.insert(y, 7, clean.predict(row)), unit=unit)
    assert model.report.converged
    assert model.report.objective == pytest.approx(optimum(X, y, unit=unit), rel=1e-5)


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("row", [0, 75, 149])
def test_an_outlier_that_holds_the_optimum_back(row, column):
    X, y = datasets.load_iris(return_X_y=True)
    X[row, column] = 999999
    check_default_fit(X, y)


def test_a_missing_value_code_that_goes_with_one_class():
    X, y = make_problem("sigmoid", m=2000, n=3)
    clean = fa.fit(X, y, unit="sigmoid")
    coded = np.tile([99999999.0, 0, 0], (700, 1))
    model = fa.fit(np.vstack([X, coded]), np.append(y, clean.predict(coded)), unit="sigmoid")
    assert model.report.objective == pytest.approx(optimum(X, y, unit="sigmoid"), rel=1e-5)


@pytest.mark.parametrize("l2", [0.0, 1.0])
def test_timestamps_with_no_intercept(l2):
    X, y = three_blobs()
    check_default_fit(X + np.array([1.7e9, 1.7e9, 0]), y, l2=l2, fit_intercept=False)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("unit", "k"), HEADS)
def test_powers_of_one_column(unit, k, container):
    rng = np.random.default_rng(3)
    X = rng.uniform(size=(1500, 1)) ** np.arange(1, 12)
    y = draw_targets(rng, np.linalg.qr(X)[0], unit, k, signal=1)
    check_default_fit(container(X), y, unit=unit, l2=0.0)


def test_one_separable_label_among_several_is_reported():
    X, y = three_blobs()
    with pytest.warns(fa.ConvergenceWarning, match="separable"):
        model = fa.fit(X, np.column_stack([y > 0, X[:, 0] > 0]), unit="sigmoid", l2=0)
    assert not model.report.converged
