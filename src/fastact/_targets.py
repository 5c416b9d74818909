"""Class indices, target probabilities and sample weights: their forms and their refusals."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastact._arrays import Array, as_numbers, check_finite, first_row


def as_class_indices(y: Array) -> Array:
    """Whole numbers as a contiguous vector of int64."""
    flat = y.reshape(-1)
    if y.dtype.kind == "f" or y.dtype.char in "LQ":
        row = first_row(
            flat, lambda part: ~(np.abs(part) < np.float64(2**63)) | (part != np.trunc(part))
        )
        if row is not None:
            raise ValueError(f"y must hold class indices, but row {row} has the label {flat[row]}")
    indices = np.ascontiguousarray(flat, np.int64)
    return indices if indices.flags.aligned else indices.copy()


def check_class_indices(labels: Array, k: int, ignore_index: int | None = None) -> None:
    row = first_row(labels, lambda part: ((part < 0) | (part >= k)) & (part != ignore_index))
    if row is not None:
        raise ValueError(
            f"y has the label {labels[row]} in row {row}, out of range for {k} classes"
        )


def sum_tolerance(targets: Array) -> float:
    """How far from 1 a row of probabilities may sum: rounding, but no more."""
    return 4e-3 if targets.dtype.char == "e" else 1e-4


def check_distributions(targets: Array, tolerance: float, row_offset: int = 0) -> None:
    def is_wrong(part: Array) -> Array:
        with np.errstate(all="ignore"):
            total = part.sum(axis=1, dtype=np.float64)
        wrong: Array = (part < 0).any(axis=1) | ~(np.abs(total - 1) < tolerance)
        return wrong

    row = first_row(targets.reshape(math.prod(targets.shape[:-1]), targets.shape[-1]), is_wrong)
    if row is not None:
        raise ValueError(
            f"y must hold rows of probabilities, none negative and summing to 1, "
            f"but row {row_offset + row} does not"
        )


def check_probabilities(targets: Array, row_offset: int = 0) -> None:
    row = first_row(targets, lambda part: (part < 0) | (part > 1))
    if row is not None:
        raise ValueError(f"y must lie between 0 and 1, but row {row_offset + row} does not")


def as_weights(sample_weight: Any, rows: int, row_offset: int = 0) -> Array:
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    if rows and not (weights.min() >= 0 and weights.max() < np.inf):
        check_finite(weights, "sample_weight", row_offset)
        row = row_offset + int(np.argmax(weights < 0))
        raise ValueError(f"sample_weight is negative in row {row}")
    return weights


def check_total_weight(total: float) -> None:
    if not total > 0:
        raise ValueError("sample_weight is zero for every row: at least one must be positive")
