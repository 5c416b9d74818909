"""Building, copying and converting a Model."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_same_model, make_problem, three_blobs
from sklearn import linear_model, svm

import fastact as fa

THETA = np.arange(12.0).reshape(3, 4)


def test_defaults():
    model = fa.Model(THETA)
    assert (model.unit, model.feature_names, model.report) == ("softmax", None, None)
    assert model.classes.tolist() == [0, 1, 2]
    assert fa.Model(THETA[:1], unit="sigmoid").classes.tolist() == [0, 1]
    assert fa.Model(THETA, unit="sigmoid").classes is None
    assert fa.Model(THETA, unit="linear").classes is None


def test_a_model_is_immutable():
    theta, classes = THETA.copy(), np.array([4, 5, 6])
    model = fa.Model(theta, classes=classes)
    theta[:], classes[:] = 0, 0
    model.predict(np.ones((2, 3)))[:] = 0
    assert_array_equal(model.theta, THETA)
    assert model.predict(np.ones(3)) == 6
    assert not model.theta.flags.writeable
    assert not model.classes.flags.writeable
    for name in ("theta", "unit", "classes", "feature_names", "report"):
        with pytest.raises(AttributeError):
            setattr(model, name, None)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_are_whole_and_immutable(clone):
    X, y = three_blobs()
    model = fa.fit(pd.DataFrame(X, columns=list("abc")), y.astype(str))
    expected = model.predict_proba(X)
    twin = clone(model)
    assert_same_model(twin, model)
    assert twin.report == model.report
    assert not twin.theta.flags.writeable
    assert_array_equal(twin.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("theta", THETA[0]),
        ("theta", THETA[:0]),
        ("theta", THETA[:, :0]),
        ("theta", THETA + np.nan),
        ("theta", THETA + np.inf),
        ("theta", THETA + 1j),
        ("theta", THETA.astype(str)),
        ("unit", "probit"),
        ("classes", [0, 1]),
        ("classes", [0, 1, 1]),
        ("classes", [[0], [1], [2]]),
        ("feature_names", ["a", "b"]),
    ],
)
def test_bad_arguments(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fa.Model(**{"theta": THETA, name: value})


def test_the_limit_on_classes():
    assert len(fa.Model(np.zeros((100_000, 2))).classes) == 100_000
    with pytest.raises(ValueError, match="classes"):
        fa.Model(np.zeros((100_001, 2)))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("sparsify", [False, True])
@pytest.mark.parametrize("k", [2, 4])
def test_from_a_scikit_learn_classifier(k, sparsify, fit_intercept):
    X, y = make_problem(k=k)
    X = pd.DataFrame(X, columns=list("uvwxyz"))
    peer = linear_model.LogisticRegression(fit_intercept=fit_intercept).fit(X, y.astype(str))
    model = fa.Model.from_sklearn(peer.sparsify() if sparsify else peer)
    assert (model.feature_names, model.report) == (tuple("uvwxyz"), None)
    assert_array_equal(model.predict(X), peer.predict(X))
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("regressor", [linear_model.Ridge, linear_model.LinearRegression])
def test_from_a_scikit_learn_regressor(regressor, k, fit_intercept):
    X, y = make_problem("linear", k=k)
    peer = regressor(fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(fa.Model.from_sklearn(peer).predict(X), peer.predict(X), atol=1e-12)


@pytest.mark.parametrize(
    "estimator", [svm.LinearSVC, linear_model.RidgeClassifier, linear_model.PoissonRegressor]
)
def test_estimators_that_predict_by_another_rule_are_refused(estimator):
    with pytest.raises((ValueError, TypeError), match=estimator.__name__):
        fa.Model.from_sklearn(estimator().fit(*three_blobs()))


def test_an_unfitted_estimator_is_refused():
    with pytest.raises((ValueError, TypeError), match="fit"):
        fa.Model.from_sklearn(linear_model.LogisticRegression())
