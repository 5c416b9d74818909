"""The public linear layer, and its loss and gradient."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from fastact import _affine, _targets
from fastact._arrays import (
    Array,
    as_non_negative,
    as_numbers,
    check_finite,
    check_out,
    result_dtype,
)
from fastact._features import as_features, check_values, refuse_width
from fastact._sparse import Csr

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def as_theta(theta: Any, name: str = "theta") -> Array:
    a = as_numbers(theta, name)
    if a.ndim != 2 or not a.shape[1]:
        raise ValueError(f"{name} must have shape (k, n + 1), the bias last, not {a.shape}")
    return a


def check_unit(unit: object) -> None:
    if not isinstance(unit, str) or unit not in _affine.UNITS:
        raise ValueError(f"unit must be 'softmax', 'sigmoid' or 'linear', not {unit!r}")


def linear(theta: ArrayLike, X: Any, *, out: Array | None = None) -> Array:
    """Return the (m, k) scores of the rows of X. Theta is k × (n + 1), with the bias last."""
    scores: Array = _affine.Layer(as_theta(theta), "linear", None, False).apply(
        X, _affine.SCORES, out
    )
    return scores


def _labels_or_matrix(y: Array, unit: str, m: int, k: int) -> tuple[Array | None, Array | None]:
    if y.shape == (m, k):
        return None, y
    if y.shape == (m,) and unit == "softmax":
        return _targets.as_class_indices(y), None
    if y.shape == (m,) and k == 1:
        return None, y[:, None]
    forms = f"({m},) or ({m}, {k})" if unit == "softmax" or k == 1 else f"({m}, {k})"
    raise ValueError(f"y has shape {y.shape}, but X and theta need the shape {forms}")


def _gradient_of_few_entries(theta: Array, X: Any, grad: Array, *options: Any) -> float | None:
    """fused_gradient, with the empty columns taking their share of the penalty alone."""
    X.check_indices()
    filled, narrow = X.without_empty_columns()
    columns, l2 = np.append(filled, X.shape[1]), options[-1]
    part = theta.take(columns, axis=1)
    part_grad, no_rows = np.empty_like(part), np.empty((0, X.shape[1]))
    loss = _affine.fused_gradient(part, narrow, part_grad, *options)
    if loss is None:
        return None
    penalty = _affine.fused_gradient(theta, no_rows, grad, "linear", True, None, None, 0, None, l2)
    if penalty is None or penalty == np.inf:
        return None
    grad[:, columns] = part_grad
    counted = np.einsum("cj,cj->", part[:, :-1], part[:, :-1], dtype=np.float64) if l2 else 0
    return float(loss + (penalty - l2 / 2 * counted))


def loss_and_grad(
    theta: ArrayLike,
    X: Any,
    y: ArrayLike,
    *,
    unit: str = "softmax",
    sample_weight: ArrayLike | None = None,
    l2: float = 0.0,
    out: Array | None = None,
) -> tuple[float, Array]:
    """Return the summed loss plus l2/2 · ‖W‖², and its gradient, from one pass over X.

    W is theta without its last column, the bias. The arithmetic is in X's precision and the totals
    are in float64. `out` receives the gradient.
    """
    check_unit(unit)
    given, features, l2 = as_theta(theta), as_features(X), as_non_negative(l2, "l2")
    (m, n), k = features.shape, len(given)
    if not k:
        raise ValueError("theta must have at least one row")
    if n != given.shape[1] - 1:
        refuse_width(n, given.shape[1] - 1)
    labels, targets = _labels_or_matrix(as_numbers(y, "y"), unit, m, k)
    weights, in_float64 = None, features.dtype.char not in "ef"
    if sample_weight is not None:
        weights = _targets.as_weights(sample_weight, m)
        largest = float(weights.max()) if m else 1.0
        _targets.check_total_weight(largest)
        in_float64 |= not 1e-15 < largest < 1e15  # float32 would round them to 0 or infinity
    if out is not None:
        check_out(out, given.shape)

    working = given
    if not (given.dtype.char in "fd" and given.dtype.isnative and given.flags.aligned):
        working = given.astype(np.float32 if given.dtype.char in "ef" else np.float64)
    # X and y are read in full before the first write, so only theta's memory matters.
    fills_out = out is not None and out.dtype == working.dtype and out.flags.aligned
    if out is not None and fills_out and not np.may_share_memory(out, working):
        grad = out
    else:
        grad = np.empty_like(working)
    tolerance = 0.0 if targets is None else _targets.sum_tolerance(targets)
    is_nearly_empty = isinstance(features, Csr) and features.is_nearly_empty(k)
    loss = (_gradient_of_few_entries if is_nearly_empty else _affine.fused_gradient)(
        working, features, grad, unit, in_float64, labels, targets, tolerance, weights, l2
    )
    if loss is None or loss == np.inf:
        _refuse(given, features, unit, labels, targets)
    if out is None:
        return loss, grad if working is given else grad.astype(result_dtype(given.dtype))
    if grad is not out:
        np.copyto(out, grad)
    return loss, out


def _refuse(
    theta: Array, X: Array | Csr, unit: str, labels: Array | None, targets: Array | None
) -> NoReturn:
    """Name what the kernel stopped at."""
    check_values(X)
    check_finite(theta, "theta")
    if labels is not None:
        _targets.check_class_indices(labels, len(theta))
    if targets is not None:
        check_finite(targets, "y")
        if unit == "softmax":
            _targets.check_distributions(targets, 0.9 * _targets.sum_tolerance(targets))
        elif unit == "sigmoid":
            _targets.check_probabilities(targets)
    raise ValueError(
        f"X, y, theta or sample_weight is so large that the loss overflows {X.dtype}, "
        f"or the gradient overflows {result_dtype(theta.dtype)}"
    )
