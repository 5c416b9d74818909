"""The public trainer."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from fastact._arrays import Array, as_integer, as_non_negative, is_instance
from fastact._features import column_names, is_dask
from fastact._model import Model, with_report
from fastact._objective import check_unit
from fastact._report import ConvergenceWarning, Report
from fastact._training.empty_columns import with_empty_columns, without_empty_columns
from fastact._training.minimise import minimise
from fastact._training.monitor import Callback, Monitor
from fastact._training.problem import Problem
from fastact._training.rows import LocalRows, Rows
from fastact._training.solver import Ending
from fastact._training.start import as_two_rows, initial_theta
from fastact._training.targets import read_block, settle_targets

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def _read_rows(X: Any, y: Any, sample_weight: Any, unit: str) -> Rows:
    if is_dask(X):
        from fastact._training.dask_input import read_dask_rows

        return read_dask_rows(X, y, sample_weight, unit)
    return LocalRows(read_block(X, y, sample_weight, unit))


def _column_labels(y: Any) -> Array | None:
    """The classes, if y is a table with a column for each."""
    if len(getattr(y, "shape", ())) != 2 or (names := column_names(y)) is None:
        return None
    columns: Any = getattr(y, "columns", None)
    return np.array(columns.to_flat_index() if is_instance(columns, "pandas", "Index") else names)


def fit(
    X: Any,
    y: Any,
    *,
    unit: str = "softmax",
    l2: float = 1.0,
    sample_weight: Any = None,
    class_weight: str | Mapping[Any, float] | None = None,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    max_iter: int = 10_000,
    init: Model | ArrayLike | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Model:
    """Minimise the summed loss plus l2/2 · ‖W‖², and return the model.

    Args:
        X: A matrix, memory map, sparse matrix, DataFrame or Dask array. It needs no scaling.
        y: Labels or rows of probabilities for "softmax"; two labels or a 0/1 matrix for
            "sigmoid"; a vector or a matrix for "linear".
        unit: "softmax", "sigmoid" or "linear".
        l2: The penalty on the weights: scikit-learn's 1/C, or Ridge's alpha. It may be 0.
        sample_weight: How many times each row counts.
        class_weight: A weight for each label, or "balanced".
        fit_intercept: If False, the bias stays 0.
        tol: The estimated relative distance from the optimal objective at which to stop.
        max_iter: A fit that reaches it warns with ConvergenceWarning.
        init: A model or a theta to start from. A model's classes are matched by label.
        progress: Show a tqdm progress bar.
        callback: Called with each iteration's record. It stops the fit by returning True.
    """
    check_unit(unit)
    l2, tol = as_non_negative(l2, "l2"), as_non_negative(tol, "tol")
    if as_integer(max_iter, "max_iter") < 0:
        raise ValueError(f"max_iter must not be negative, not {max_iter}")
    if not isinstance(fit_intercept, bool | np.bool_):
        raise TypeError(f"fit_intercept must be True or False, not {fit_intercept!r:.60}")
    names = column_names(X)
    column_labels = None if unit == "linear" else _column_labels(y)
    with closing(Monitor(max_iter, progress, callback)) as monitor, np.errstate(all="ignore"):
        rows, targets = settle_targets(
            _read_rows(X, y, sample_weight, unit), unit, class_weight, column_labels
        )
        monitor.objective_unit = targets.weight_unit
        has_two_rows = targets.unit != unit
        penalty = l2 / targets.weight_unit / (2 if has_two_rows else 1)
        used_rows, kept = without_empty_columns(rows)
        try:
            problem = Problem(used_rows, targets, penalty, bool(fit_intercept))
        except ValueError:
            if kept is None:
                raise
            # Fails again, and names the column by its own number.
            problem, kept = Problem(rows, targets, penalty, bool(fit_intercept)), None
        if init is not None:
            width = problem.n + 1 if kept is None else int(kept[-1]) + 1
            init = initial_theta(init, unit, (problem.k, width), targets.classes, names)
            init = init if kept is None else init[:, kept]
        point, ending = minimise(problem, init, tol, monitor)
        theta = with_empty_columns(problem.plain(point.theta), kept)
    if ending not in (Ending.CONVERGED, Ending.CALLBACK):
        message = f"the fit stopped short of the optimum: {ending.value}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)

    classes = column_labels if targets.classes is None else targets.classes
    history, objective = tuple(monitor.history), point.objective * targets.weight_unit
    report = Report(ending is Ending.CONVERGED, len(history), objective, history)
    return with_report(as_two_rows(theta) if has_two_rows else theta, unit, classes, names, report)
