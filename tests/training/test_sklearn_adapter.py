"""fastact.sklearn.LogisticRegression, inside scikit-learn and beside its namesake."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_optimal, make_problem, replaced
from scipy import sparse
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastact as fa
from fastact.sklearn import LogisticRegression

X, y = make_problem()
WEIGHTS = np.random.default_rng(0).uniform(0, 3, len(X))
METHODS = ["decision_function", "predict", "predict_proba", "predict_log_proba"]


def tight_pair(**params):
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10, **params)
    return LogisticRegression(tol=1e-12, **params), peer


def assert_same_predictions(ours, peer, rows=X):
    for method in METHODS:
        expected = getattr(peer, method)(rows)
        assert_allclose(getattr(ours, method)(rows), expected, atol=1e-4, strict=True)


@estimator_checks.parametrize_with_checks([LogisticRegression()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_name_checks():
    estimator_checks.check_dataframe_column_names_consistency("fastact", LogisticRegression())


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"C": 0.01},
        {"C": np.inf},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3, 1: 0.5, 2: 1, 3: 2}},
    ],
    ids=str,
)
def test_same_fit_as_scikit_learn(params, k):
    ours, peer = (e.fit(X, y % k, sample_weight=WEIGHTS) for e in tight_pair(**params))
    for name in ("coef_", "intercept_", "classes_"):
        assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-4, strict=True)
    assert (ours.n_iter_.shape, ours.n_iter_.dtype) == (peer.n_iter_.shape, peer.n_iter_.dtype)
    for rows in (X, X[:1], X.astype(int), X.tolist(), sparse.csr_matrix(X), sparse.coo_array(X)):
        assert_same_predictions(ours, peer, rows)


def test_defaults_reach_the_optimum_of_unscaled_columns():
    rows = X * np.logspace(-3, 4, 6) + 1e5
    assert_optimal(LogisticRegression().fit(rows, y).model_, rows, y)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda estimator: make_pipeline(StandardScaler().set_output(transform="pandas"), estimator),
        lambda estimator: GridSearchCV(estimator, {"C": [1e-3, 1]}, cv=3),
        lambda estimator: CalibratedClassifierCV(estimator, cv=3),
        lambda estimator: RFE(estimator, n_features_to_select=4),
    ],
    ids=["pipeline", "search", "calibration", "elimination"],
)
def test_inside_meta_estimators(wrap):
    ours, peer = (wrap(estimator).fit(X, y).predict_proba(X) for estimator in tight_pair())
    assert_allclose(ours, peer, atol=1e-4)


def test_metadata_routing():
    def search(estimator):
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight=True)
        estimator.set_fit_request(sample_weight=True)
        grid = GridSearchCV(estimator, {"C": [0.01, 1]}, cv=3, scoring=scorer)
        return grid.fit(X, y, sample_weight=WEIGHTS).cv_results_["mean_test_score"]

    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(*map(search, tight_pair()), atol=1e-5)


EDITS = {
    "coef in place": lambda e: e.coef_.__setitem__((-1, -1), 3),
    "coef replaced": lambda e: setattr(e, "coef_", np.asfortranarray(-e.coef_)),
    "intercept in place": lambda e: e.intercept_.__setitem__(0, 2),
    "intercept replaced": lambda e: setattr(e, "intercept_", 0.0),
    "classes in place": lambda e: e.classes_.__setitem__(-1, 9),
    "classes reordered": lambda e: setattr(e, "classes_", e.classes_[::-1]),
    "classes retyped": lambda e: setattr(e, "classes_", e.classes_.astype(float)),
}


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("edit", EDITS)
def test_edits_change_predictions_until_the_next_fit(edit, k):
    ours, peer = (estimator.fit(X, y % k) for estimator in tight_pair())
    before = ours.model_
    EDITS[edit](ours)
    EDITS[edit](peer)
    assert_same_predictions(pickle.loads(pickle.dumps(ours)), peer)
    assert_same_predictions(ours, peer)
    assert ours.model_ is ours.model_ is not before
    assert_same_predictions(ours.fit(X, y), peer.fit(X, y))
    assert_allclose(ours.coef_, peer.coef_, atol=1e-4)


def test_the_model_is_rebuilt_only_after_an_edit():
    estimator = LogisticRegression().fit(X, y)
    model, coef = estimator.model_, estimator.coef_
    estimator.predict(X)
    assert estimator.model_ is model
    assert model.report.converged
    for _ in range(2):
        coef *= 2
        assert_allclose(estimator.decision_function(X), X @ coef.T + estimator.intercept_)


def test_attributes_set_by_hand_make_a_fitted_estimator():
    ours, peer = tight_pair()
    for name in ("model_", "coef_", "intercept_"):
        with pytest.raises(NotFittedError):
            getattr(ours, name)
    peer.fit(X, y)
    ours.coef_, ours.intercept_, ours.classes_ = peer.coef_, peer.intercept_, peer.classes_
    assert_same_predictions(ours, peer)


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, partial(pd.DataFrame, dtype=object)])
def test_data_frames(build):
    frame = build(dict(zip("abcdef", X.T, strict=True)))
    ours, peer = (estimator.fit(frame, y) for estimator in tight_pair())
    assert ours.model_.feature_names == tuple("abcdef")
    assert_same_predictions(ours, peer, frame)
    with pytest.raises(ValueError, match="same order"):
        ours.predict(frame[list("bacdef")])
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(ours.predict(X), peer.predict(frame))


@pytest.mark.parametrize(
    ("rows", "message"),
    [(X[0], "2D"), (X[:0], "0 sample"), (X[:, 1:], "features"), (replaced(X, 3, np.nan), "NaN")],
)
def test_the_quick_path_still_refuses_bad_rows(rows, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(X, y).predict_proba(rows)


def test_warm_start():
    estimator = LogisticRegression(warm_start=True, tol=1e-10)
    cold = estimator.fit(X, y).n_iter_[0]
    assert estimator.set_params(tol=1e-6).fit(X, y).n_iter_[0] < cold
    for rows, labels in [(X, y + 5), (X[:, :3], y), (X[:, :3], y % 3)]:
        assert_optimal(estimator.fit(rows, labels).model_, rows, labels)


def test_max_iter_and_verbose_reach_the_trainer(capsys):
    with pytest.warns(fa.ConvergenceWarning):
        assert LogisticRegression(max_iter=1, verbose=1).fit(X, y).n_iter_.tolist() == [1]
    assert capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"),
    [("l1_ratio", 0.5), ("penalty", "l1"), ("dual", True), ("C", 0), ("class_weight", "even")],
)
def test_options_that_cannot_be_honoured_are_refused_by_name(name, value):
    with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
        LogisticRegression(**{name: value}).fit(X, y)


def test_alpha_is_the_inverse_of_c():
    by_alpha, by_c = (LogisticRegression(**p).fit(X, y) for p in ({"alpha": 4}, {"C": 0.25}))
    assert_array_equal(by_alpha.coef_, by_c.coef_)
    with pytest.raises(ValueError, match="C or alpha"):
        LogisticRegression(C=2, alpha=4).fit(X, y)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("k", [2, 5])
def test_large_coefficients_are_read_in_place(k, order, rng):
    ours, peer = tight_pair()
    coef = np.asarray(rng.normal(size=(k if k > 2 else 1, 20_000)) / 100, order=order)
    for estimator in (ours, peer):
        estimator.coef_, estimator.intercept_ = coef, np.arange(len(coef)) / 2
        estimator.classes_ = np.arange(k) + 7
    wide = rng.normal(size=(40, 20_000))
    for _ in range(2):
        for rows in (wide, wide[:1], sparse.csr_array(wide * (wide > 3.5))):
            assert_same_predictions(ours, peer, rows)
        assert_array_equal(ours.model_.theta[:, :-1], coef)
        coef *= -2
    coef[0, 9] = np.nan
    with pytest.raises(ValueError, match="theta holds NaN"):
        ours.predict(wide)
