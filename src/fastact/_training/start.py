"""Between the model's theta and the solver's: warm starts, and the two-class softmax."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact._arrays import Array, check_finite
from fastact._features import check_column_names
from fastact._model import Model
from fastact._objective import as_theta


def as_two_rows(log_odds: Array) -> Array:
    """Of all the softmax thetas with these log-odds, the one with the least penalty."""
    return np.vstack([-log_odds / 2, log_odds / 2])


def _rows_by_label(init: Model, classes: Array) -> Array:
    """A class that the model lacks starts from the mean row."""
    assert init.classes is not None
    theta = as_two_rows(init.theta) if len(init.theta) == 1 else init.theta
    known = dict(zip(init.classes, theta, strict=True))
    if not any(label in known for label in classes):
        raise ValueError(f"init has the classes {init.classes[:5]}, and none of them is in y")
    mean = theta.mean(axis=0)
    return np.array([known.get(label, mean) for label in classes])


def initial_theta(
    init: Any,
    unit: str,
    shape: tuple[int, int],
    classes: Array | None,
    names: tuple[str, ...] | None,
) -> Array:
    """`init` as a theta of the solver's shape, in which two classes have one row."""
    is_binary = classes is not None and len(classes) == 2
    expected = (2, shape[1]) if is_binary and unit == "softmax" else shape
    if not isinstance(init, Model):
        theta = as_theta(init, "init")
        check_finite(theta, "init")
    else:
        has_classes = init.unit == "softmax" or (init.unit == "sigmoid" and len(init.theta) == 1)
        if init.unit != unit and not (has_classes and classes is not None):
            raise ValueError(f"init has the {init.unit} unit, but this fit has the {unit} unit")
        check_column_names(names, init.feature_names)
        theta = init.theta
        if has_classes and classes is not None:
            theta, expected = _rows_by_label(init, classes), (len(classes), shape[1])
    if theta.shape != expected:
        raise ValueError(f"init has a theta of shape {theta.shape}, but this fit needs {expected}")
    theta = theta.astype(np.float64)
    return theta[1:] - theta[:1] if len(theta) > shape[0] else theta
