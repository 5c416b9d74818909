"""Reads scikit-learn's fitted linear models, without importing it."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact._arrays import Array, is_instance


def theta_and_unit(estimator: Any) -> tuple[Array, str]:
    if is_instance(estimator, "fastact.sklearn", "LogisticRegression") or is_instance(
        estimator, "sklearn.linear_model", "LogisticRegression", "LogisticRegressionCV"
    ):
        unit = "softmax"
    elif is_instance(estimator, "sklearn.linear_model", "Ridge", "RidgeCV", "LinearRegression"):
        unit = "linear"
    else:
        raise TypeError(
            "estimator must be a LogisticRegression, Ridge or LinearRegression, "
            f"not {type(estimator).__name__}"
        )
    if not hasattr(estimator, "coef_"):
        raise ValueError("estimator is not fitted")
    coef = estimator.coef_
    weights = np.atleast_2d(coef.toarray() if hasattr(coef, "toarray") else coef)
    bias = np.broadcast_to(np.asarray(estimator.intercept_, weights.dtype), len(weights))
    theta = np.column_stack([weights, bias])
    # scikit-learn before 1.8 has two more ways to turn scores into probabilities.
    scheme = getattr(estimator, "multi_class", None)
    if unit == "softmax" and len(theta) == 1:
        unit, theta = "sigmoid", theta * (2 if scheme == "multinomial" else 1)
    elif unit == "softmax" and (
        scheme == "ovr"
        or (scheme != "multinomial" and getattr(estimator, "solver", "") == "liblinear")
    ):
        raise ValueError("estimator is one-vs-rest, so its probabilities are not a softmax")
    return theta, unit
