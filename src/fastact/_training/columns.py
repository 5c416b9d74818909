"""Each column's weighted mean and spread, from one pass that also checks X."""

from __future__ import annotations

import numpy as np

from fastact._arrays import Array
from fastact._features import check_values
from fastact._sparse import Csr
from fastact._training import _kernels
from fastact._training.rows import Block


class Columns:
    """Adding two gives the statistics of both sets of rows."""

    def __init__(
        self, weight: float, mean: Array, squares: Array, entries: int, sparse: bool, wide: bool
    ) -> None:
        self.weight, self.mean = weight, mean
        self.squares = squares  # the weighted sum of squared distances from the mean
        self.entries = entries
        self.is_sparse = sparse
        self.needs_float64 = wide  # to hold X's values exactly

    def __add__(self, other: Columns) -> Columns:
        weight = self.weight + other.weight
        share, gap = other.weight / weight if weight else 0.0, other.mean - self.mean
        return Columns(
            weight,
            self.mean + share * gap,
            self.squares + other.squares + self.weight * share * gap * gap,
            self.entries + other.entries,
            self.is_sparse or other.is_sparse,
            self.needs_float64 or other.needs_float64,
        )


def survey_columns(block: Block) -> Columns:
    X, weights = block.X, block.weights
    m, n = X.shape
    weight = float(m if weights is None else weights.sum())
    center, sums = np.zeros(n), np.zeros((2, n))
    # Sums are taken about a point inside the data, so that a large offset does not cancel.
    if isinstance(X, Csr):
        sums = X.column_moments(weights, center)
        if np.isfinite(sums).all() and (sums[0] / (weight or 1) * sums[0] > 0.99 * sums[1]).any():
            center = sums[0] / weight
            sums = X.column_moments(weights, center)
    elif m:
        center = X[0 if weights is None else weights.argmax()].astype(np.float64)
        _kernels.moments(X, weights, center, sums)
    if not np.isfinite(sums[1]).all():
        check_values(X, block.first_row)
        column = np.argmin(np.isfinite(sums[1]))
        raise ValueError(f"X's column {column} is so large that its variance overflows float64")
    shift = sums[0] / (weight or 1)
    return Columns(
        weight,
        center + shift,
        np.maximum(sums[1] - shift * sums[0], 1e-290 * (shift != 0) * (sums[1] < 1e-290)),
        len(X.data) if isinstance(X, Csr) else X.size,
        isinstance(X, Csr),
        not np.can_cast(X.dtype, np.float32),
    )
