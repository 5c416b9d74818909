"""A scikit-learn classifier over `fastact.fit` and `fastact.Model`."""

from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fastact import Model, fit
from fastact._affine import BEST, LOG_PROBABILITIES, PROBABILITIES, SCORES, Layer
from fastact._arrays import as_array, is_masked, keeping_masks
from fastact._model import is_cancelling, with_report
from fastact._sparse import check_structure

__all__ = ["LogisticRegression"]

_SPARSE_FORMATS = ("csr", "csc")
# fastact finds NaN and inf itself, in the pass that it makes over X anyway.
_VALIDATION = {"accept_sparse": _SPARSE_FORMATS, "ensure_all_finite": False}
# Past this size, comparing coef_ for edits would cost more than its packed copy saves.
_MOST_COMPARED = 1 << 14
_FEW_ROWS = 32


class _Snapshot:
    """A model, with its parameters in the form that is quickest to compare."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes = np.asarray(model.classes)
        self.labels = self.classes.tolist()
        self.parts = {"coef_": model.theta[:, :-1], "intercept_": model.theta[:, -1]}

    def __reduce__(self) -> tuple[type[Self], tuple[Model]]:
        return type(self), (self.model,)

    @cached_property
    def _bytes(self) -> dict[str, bytearray]:
        # A bytearray compares with an array's buffer by memcmp, with no temporary.
        return {name: bytearray(part.tobytes()) for name, part in self.parts.items()}

    def matches(self, attributes: dict[str, Any]) -> bool:
        """Whether an estimator's attributes still describe this model."""
        for name, part in self.parts.items():
            if name in attributes:
                value = np.ascontiguousarray(attributes[name], np.float64)
                if value.shape == (1,) != part.shape:  # one intercept for all classes
                    value = np.full(part.shape, value[0])
                if value.shape != part.shape or self._bytes[name] != value.data:
                    return False
        classes = np.asarray(attributes["classes_"])
        return bool(classes.dtype == self.classes.dtype and classes.tolist() == self.labels)


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """L2-penalised logistic regression with scikit-learn's objective, solved by fastact.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the penalty; ``np.inf`` turns it off.
    alpha : float, default=None
        The strength of the penalty, 1 / C, to give in place of `C`.
    l1_ratio : float, default=0.0
        Must be 0: there is no L1 penalty.
    fit_intercept : bool, default=True
        Whether to fit an unpenalised intercept.
    class_weight : dict or "balanced", default=None
        Weights by label, which multiply the sample weights.
    tol : float, default=1e-6
        Bound on the estimated relative distance of the objective from its optimum.
    max_iter : int, default=10000
        A fit that runs out of iterations warns with `fastact.ConvergenceWarning`.
    warm_start : bool, default=False
        Start from the previous coefficients, if the classes and the width are the same.
    verbose : int, default=0
        Show a progress bar if positive. Needs tqdm.
    random_state : int, RandomState or None, default=None
        Has no effect, as the solver is deterministic.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
    n_iter_ : ndarray of shape (1,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,), if X had text column names
    model_ : fastact.Model

    Notes
    -----
    Predictions follow edits to `coef_`, `intercept_` and `classes_`, in place or not. Once
    `coef_` has been read, each prediction therefore reads it again. `model_` is fixed, so calls
    on it are a little quicker.
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        "C": [Interval(Real, 0, None, closed="right")],
        "alpha": [Interval(Real, 0, None, closed="left"), None],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "fit_intercept": ["boolean"],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to dense or sparse rows X and their labels y."""
        self._validate_params()
        if self.l1_ratio:
            raise ValueError(f"l1_ratio must be 0, as there is no L1 penalty; got {self.l1_ratio}")
        if self.alpha is not None and self.C != 1:
            raise ValueError("give either C or alpha, which is 1 / C, but not both")
        previous = self.model_ if self.warm_start and self.__sklearn_is_fitted__() else None
        rows, y = validate_data(self, _guarded(X), y, **_VALIDATION)
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise ValueError(f"y must hold at least two classes, but has one class: {classes[0]}")
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, rows, dtype=np.float64)
        class_weight = self.class_weight
        if isinstance(class_weight, dict):
            # scikit-learn's rule lets a cross-validation fold lack a class that has a weight.
            weights = compute_class_weight(class_weight, classes=classes, y=y)
            class_weight = dict(zip(classes, weights, strict=True))
        shape = (1 if len(classes) == 2 else len(classes), rows.shape[1] + 1)
        init = None
        if previous is not None and previous.theta.shape == shape:
            init = previous.theta if np.array_equal(np.asarray(previous.classes), classes) else None
        model = fit(
            rows,
            y,
            unit=_unit_for(shape[0]),
            l2=1 / self.C if self.alpha is None else self.alpha,
            sample_weight=sample_weight,
            class_weight=class_weight,
            fit_intercept=self.fit_intercept,
            tol=self.tol,
            max_iter=self.max_iter,
            init=init,
            progress=self.verbose > 0,
        )
        if hasattr(self, "feature_names_in_"):
            names = tuple(self.feature_names_in_)
            model = with_report(model.theta, model.unit, model.classes, names, model.report)
        assert model.report is not None
        self._snapshot = _Snapshot(model)
        for name in self._snapshot.parts:
            self.__dict__.pop(name, None)
        self.classes_ = self._snapshot.classes.copy()
        self.n_iter_ = np.array([model.report.n_iter], np.int32)
        return self

    # Copied out on first use: until then nobody can have edited them, and nothing is compared.
    @cached_property
    def coef_(self) -> NDArray[np.float64]:
        """The weights, one row a class."""
        return self._copy_part("coef_")

    @cached_property
    def intercept_(self) -> NDArray[np.float64]:
        """The biases."""
        return self._copy_part("intercept_")

    @property
    def model_(self) -> Model:
        """The `fastact.Model` of the current `coef_`, `intercept_` and `classes_`."""
        return self._current().model

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Return the scores: (n_samples, n_classes), or (n_samples,) for two classes."""
        scores = self._apply(X, SCORES)
        return scores if scores.shape[1] > 1 else scores[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable label of each row."""
        best = self._apply(X, BEST)
        return np.asarray(self.classes_).take(best)

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Return probabilities, with columns in the order of `classes_`."""
        return self._apply(X, PROBABILITIES)

    def predict_log_proba(self, X: Any) -> NDArray[Any]:
        """Return log-probabilities, which stay finite where the probabilities underflow."""
        return self._apply(X, LOG_PROBABILITIES)

    def __sklearn_is_fitted__(self) -> bool:
        attributes = self.__dict__
        return "_snapshot" in attributes or attributes.keys() >= {"coef_", "intercept_", "classes_"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _copy_part(self, name: str) -> NDArray[np.float64]:
        check_is_fitted(self)
        return np.array(self._snapshot.parts[name], np.float64, order="C")

    def _current(self) -> _Snapshot:
        """Return the snapshot, rebuilt first if the fitted attributes were edited."""
        attributes = self.__dict__
        snapshot: _Snapshot | None = attributes.get("_snapshot")
        if snapshot is None or not snapshot.matches(attributes):
            check_is_fitted(self)
            coef = np.asarray(self.coef_, np.float64)
            theta = np.column_stack([coef, np.broadcast_to(self.intercept_, len(coef))])
            model = Model(
                theta,
                unit=_unit_for(len(theta)),
                classes=np.array(self.classes_),
                feature_names=attributes.get("feature_names_in_"),
            )
            snapshot = self._snapshot = _Snapshot(model)
        return snapshot

    def _apply(self, X: Any, result: int) -> NDArray[Any]:
        coef = self.__dict__.get("coef_")
        if type(coef) is np.ndarray and coef.size > _MOST_COMPARED and self._is_plain(coef):
            rows, bias = self._as_rows(X, coef.shape[1]), self.intercept_
            # Few rows are quicker to widen than the weights are to narrow.
            is_wide = (coef.dtype == np.float64 and rows.shape[0] <= _FEW_ROWS) or is_cancelling(
                bias
            )
            layer = Layer(coef, _unit_for(len(coef)), np.float64 if is_wide else None, True, bias)
            try:
                values = layer.apply(rows, result)
            except ValueError:
                self._current()  # names the fault, if it lies in the coefficients
                raise
        else:
            model = self._current().model
            values = model._layer.apply(self._as_rows(X, model.theta.shape[1] - 1), result)
        return np.asarray(values)

    def _is_plain(self, coef: NDArray[Any]) -> bool:
        """Whether the fitted attributes can be used as they stand."""
        bias, k = getattr(self, "intercept_", None), len(coef)
        return (
            type(bias) is np.ndarray
            and (coef.ndim, bias.shape) == (2, (k,))
            and coef.dtype.char in "fd"
            and bias.dtype.char in "fd"
            and len(getattr(self, "classes_", ())) == max(k, 2)
        )

    def _as_rows(self, X: Any, n_features: int) -> Any:
        """Validate only what is not plainly valid."""
        names = self.__dict__.get("feature_names_in_")
        rows = None
        if names is None:
            if type(X) is np.ndarray or (issparse(X) and X.format in _SPARSE_FORMATS):
                rows = X
        elif hasattr(X, "to_numpy") and list(getattr(X, "columns", ())) == names.tolist():
            rows = X.to_numpy()
        if (
            rows is None
            or rows.dtype.kind not in "fiu"
            or rows.shape[1:] != (n_features,)
            or rows.shape[0] == 0
        ):
            rows = validate_data(self, _guarded(X), reset=False, **_VALIDATION)
        return rows


def _guarded(X: Any) -> Any:
    """scikit-learn's conversions would drop a mask, and crash on bad sparse indices."""
    if issparse(X) and X.format not in _SPARSE_FORMATS:
        check_structure(X, "X")
    X = keeping_masks(X)
    return as_array(X, "X") if is_masked(X) else X


def _unit_for(theta_rows: int) -> str:
    return "sigmoid" if theta_rows == 1 else "softmax"
