"""The public losses of scores that the caller already has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastact import _elementwise, _rows, _targets
from fastact._arrays import as_integer, as_numbers, as_real, is_masked, keeping_masks

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def cross_entropy(
    logits: ArrayLike,
    y: ArrayLike,
    *,
    label_smoothing: float = 0.0,
    ignore_index: int | None = None,
    return_grad: bool = False,
) -> Any:
    """Return the softmax loss of each row of `logits`, whose last axis holds the classes.

    `y` holds a class index for each row, or rows of probabilities. A row labelled `ignore_index`
    has loss and gradient 0. With `return_grad` the result is (losses, gradient).
    """
    if type(logits) is not np.ndarray and is_masked(logits := keeping_masks(logits)):
        masked: Any = logits
        if label_smoothing and masked.mask.any():
            raise ValueError("label_smoothing would give probability to the masked logits")
        logits = np.where(masked.mask, -np.inf, as_numbers(masked.data, "logits"))
    scores, targets = as_numbers(logits, "logits"), as_numbers(y, "y")
    smoothing = as_real(label_smoothing, "label_smoothing")
    if not 0 <= smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")
    if ignore_index is not None:
        ignore_index = as_integer(ignore_index, "ignore_index")
        if not -(2**63) <= ignore_index < 2**63:
            raise ValueError(f"ignore_index must fit in 64 bits, not be {ignore_index}")
    if not scores.ndim:
        raise ValueError("logits must have an axis of classes, but it is a single number")

    if targets.shape == scores.shape[:-1]:
        labels = _targets.as_class_indices(targets)
        result = _rows.cross_entropy(scores, labels, None, 0, smoothing, ignore_index, return_grad)
        if result is None:
            _targets.check_class_indices(labels, scores.shape[-1], ignore_index)
    elif targets.shape == scores.shape:
        if ignore_index is not None:
            raise ValueError("ignore_index needs class indices, but y holds rows of probabilities")
        tolerance = _targets.sum_tolerance(targets)
        result = _rows.cross_entropy(scores, None, targets, tolerance, smoothing, None, return_grad)
        if result is None:
            _targets.check_distributions(targets, 0.9 * tolerance)
    else:
        raise ValueError(
            f"y has shape {targets.shape}, but logits of shape {scores.shape} need class indices "
            f"of shape {scores.shape[:-1]} or probabilities of the same shape"
        )
    if result is None:
        raise ValueError("y changed while it was read")
    return result if return_grad else result[0]


def _element_loss(function: int, z: ArrayLike, y: ArrayLike, return_grad: bool) -> Any:
    scores, targets = as_numbers(z, "z"), as_numbers(y, "y")
    if targets.shape != scores.shape:
        # Broadcasting a column against a vector would give a plausible, wrong table of losses.
        if targets.ndim:
            raise ValueError(f"y has shape {targets.shape}, but z has shape {scores.shape}")
        targets = np.broadcast_to(targets, scores.shape)
    result = _elementwise.element_loss(function, scores, targets, return_grad)
    if result is None:
        _targets.check_probabilities(targets)
        raise ValueError("y changed while it was read")
    return result if return_grad else result[0]


def binary_cross_entropy(z: ArrayLike, y: ArrayLike, *, return_grad: bool = False) -> Any:
    """Return the loss of each logit `z` against its target `y`, from 0 to 1.

    With `return_grad` the result is (losses, gradient).
    """
    return _element_loss(_elementwise.BINARY_CROSS_ENTROPY, z, y, return_grad)


def squared_error(z: ArrayLike, y: ArrayLike, *, return_grad: bool = False) -> Any:
    """Return (z - y)² / 2 for each element. With `return_grad` the result is (losses, gradient)."""
    return _element_loss(_elementwise.SQUARED_ERROR, z, y, return_grad)
