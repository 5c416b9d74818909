"""A trained linear layer and its unit."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy import ndarray

from fastact._affine import BEST, LOG_PROBABILITIES, PROBABILITIES, SCORES, TOP, Layer
from fastact._arrays import Array, as_integer, check_finite
from fastact._estimators import theta_and_unit
from fastact._features import check_column_names, column_names, is_dask
from fastact._labels import as_label_vector
from fastact._limits import check_theta_size
from fastact._objective import as_theta, check_unit

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastact._report import Report


def is_cancelling(bias: Array) -> bool:
    """A large bias offsets large products, and float32 would leave few digits of the score."""
    return bool(np.abs(bias).max() > 128)


def _frozen(a: Array) -> Array:
    """A read-only view of an array that nothing else holds, which cannot be made writable."""
    a.flags.writeable = False
    return a.view()


class Model:
    """Theta, k × (n + 1) with the bias last, and an output unit. Immutable and thread-safe.

    The sigmoid unit is binary when theta has one row, and multi-label otherwise. Methods take rows
    as a matrix, a sparse matrix, a DataFrame or a Dask array. A vector is one sample, and its
    results have no row axis.
    """

    __slots__ = ("_layer", "_report", "classes", "feature_names", "theta", "unit")
    theta: Array
    unit: str
    classes: Array | None
    feature_names: tuple[str, ...] | None
    _report: Report | None
    _layer: Layer

    def __init__(
        self,
        theta: ArrayLike,
        *,
        unit: str = "softmax",
        classes: ArrayLike | None = None,
        feature_names: Iterable[Any] | None = None,
    ) -> None:
        check_unit(unit)
        given = as_theta(theta)
        k, n = given.shape[0], given.shape[1] - 1
        if not k:
            raise ValueError("theta must have at least one row")
        check_theta_size(k, n)
        own = _frozen(
            np.array(given, np.float32 if given.dtype.char in "ef" else np.float64, order="C")
        )
        largest = max(own.max(), -own.min())
        if not largest < np.inf:
            check_finite(own, "theta")
        names = None if feature_names is None else tuple(map(str, feature_names))
        if names is not None and (len(names) != n or isinstance(feature_names, str)):
            raise ValueError(f"feature_names must be {n} names, one for each of theta's features")

        in_float64 = largest > 1e30 or is_cancelling(own[:, -1])
        fields = {
            "theta": own,
            "unit": str(unit),
            "classes": _as_classes(classes, unit, k),
            "feature_names": names,
            "_report": None,
            "_layer": Layer(own, unit, np.float64 if in_float64 else None, True),
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def report(self) -> Report | None:
        """How the fit went, or None if the model did not come from `fit`."""
        return self._report

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a Model is immutable, so {name} cannot change")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        return with_report, (self.theta, self.unit, self.classes, self.feature_names, self._report)

    def __repr__(self) -> str:
        k, width = self.theta.shape
        return f"<fastact.Model: {self.unit} unit, {width - 1} features, {k} outputs>"

    def decision_function(self, X: Any) -> Any:
        """Return the scores: (m, k), or (m,) when theta has one row."""
        if type(X) is not ndarray and self._is_lazy(X):
            return self._lazily(Model.decision_function, X)
        scores = self._layer.apply(X, SCORES)
        return scores if len(self.theta) > 1 else scores[..., 0][()]

    def predict(self, X: Any) -> Any:
        """Return each row's likeliest label, its 0/1 labels if multi-label, or its mean."""
        if self.unit == "linear":
            return self.decision_function(X)
        if type(X) is not ndarray and self._is_lazy(X):
            return self._lazily(Model.predict, X)
        if self.classes is None or (self.unit == "sigmoid" and len(self.theta) > 1):
            return (self._layer.apply(X, SCORES) > 0).astype(np.int64)
        best = self._layer.apply(X, BEST)
        return self.classes.take(best) if best.ndim else self.classes[int(best)]

    def predict_proba(self, X: Any, *, out: Array | None = None) -> Any:
        """Return the probability of each class, in the order of `classes`."""
        if (type(X) is not ndarray or self.unit == "linear") and self._is_lazy(X, True):
            return self._lazily(Model.predict_proba, X, out)
        return self._layer.apply(X, PROBABILITIES, out)

    def predict_log_proba(self, X: Any, *, out: Array | None = None) -> Any:
        """Return the logarithms of the probabilities, finite even where those underflow."""
        if (type(X) is not ndarray or self.unit == "linear") and self._is_lazy(X, True):
            return self._lazily(Model.predict_log_proba, X, out)
        return self._layer.apply(X, LOG_PROBABILITIES, out)

    def top_k(self, X: Any, k: int) -> tuple[Any, Any]:
        """Return the k likeliest labels of each row and their probabilities, best first."""
        outputs = len(self.theta if self.classes is None else self.classes)
        if not 1 <= as_integer(k, "k") <= outputs:
            raise ValueError(f"k must be from 1 to {outputs}, the number of classes, not {k}")
        if (type(X) is not ndarray or self.unit == "linear") and self._is_lazy(X, True):
            lazy: tuple[Any, Any] = self._lazily(lambda model, rows: model.top_k(rows, k), X)
            return lazy
        best, probabilities = self._layer.apply(X, TOP, None, k)
        return best if self.classes is None else self.classes.take(best), probabilities

    def _is_lazy(self, X: Any, needs_probabilities: bool = False) -> bool:
        """Check what a plain array never needs checked, and say whether X is a Dask collection."""
        if needs_probabilities and self.unit == "linear":
            raise TypeError("a model with the linear unit has no probabilities: use predict")
        if self.feature_names is not None:
            check_column_names(column_names(X), self.feature_names)
        return is_dask(X)

    def _lazily(self, method: Callable[[Model, Any], Any], X: Any, out: Array | None = None) -> Any:
        from fastact._dask_arrays import map_rows

        if out is not None:
            raise TypeError("out cannot be used with a Dask X, whose result is lazy")
        return map_rows(method, self, X, self.theta.shape[1] - 1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly this path. A failure leaves an earlier file as it was."""
        from fastact._archive import write_archive

        write_archive(path, self.theta, self.unit, self.classes, self.feature_names)

    @classmethod
    def from_sklearn(cls, estimator: Any) -> Model:
        """Convert a fitted LogisticRegression, Ridge or LinearRegression."""
        theta, unit = theta_and_unit(estimator)
        return cls(
            theta,
            unit=unit,
            classes=None if unit == "linear" else estimator.classes_,
            feature_names=getattr(estimator, "feature_names_in_", None),
        )


def _as_classes(classes: Any, unit: str, k: int) -> Array | None:
    if unit == "linear":
        if classes is not None:
            raise ValueError("classes must be None for the linear unit")
        return None
    count = 2 if unit == "sigmoid" and k == 1 else k
    if count < 2:
        raise ValueError("theta needs a row for each of at least two classes for the softmax unit")
    if classes is None:
        return None if unit == "sigmoid" and k > 1 else _frozen(np.arange(count))
    labels = as_label_vector(classes, "classes").copy()
    if labels.shape != (count,):
        raise ValueError(f"classes has shape {labels.shape}, but theta needs {count} labels")
    if len(set(labels.tolist())) != count:
        raise ValueError("classes must be distinct, but a label is repeated")
    return _frozen(labels)


def with_report(
    theta: Array,
    unit: str,
    classes: Array | None,
    feature_names: tuple[str, ...] | None,
    report: Report | None,
) -> Model:
    model = Model(theta, unit=unit, classes=classes, feature_names=feature_names)
    object.__setattr__(model, "_report", report)
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    from fastact._archive import read_archive

    return with_report(*read_archive(path), None)
