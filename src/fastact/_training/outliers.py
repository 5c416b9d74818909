"""Progress that outliers hide.

A row with an extreme value holds nearly all of its column's curvature, even once it is fitted so
well that its loss is negligible. Every step then promises next to nothing, however much the other
rows have to gain, until that row's curvature has died away. A column's mean absolute distance is
not fooled as its mean square is: there a row counts only as much as it does in the gradient.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact._arrays import Array
from fastact._features import Features
from fastact._sparse import Csr
from fastact._training.columns import Columns, survey_columns
from fastact._training.problem import Frame, Point, Problem, combine_rows, probabilities, shift_bias
from fastact._training.rows import Block, dense, over_parts

FIRST_LOOK_ROWS = 1000
MOST_SKIPPED = 29  # an outlier in the sample counts this many times too much


def _curvatures(block: Block, frame: Frame, theta: Array) -> Array:
    p = probabilities(block, frame, theta, "C")
    # A row still pulls after 1 − p has rounded to 0, so that comes from the flipped scores.
    p *= probabilities(block, frame, -theta, "C") if frame.unit == "sigmoid" else 1 - p
    return p if block.weights is None else p * block.weights[:, None]


def _typical_row(X: Features, weights: Array) -> Array:
    """The median of three rows. In a column with a usual value, it most likely has that."""
    bounds = np.cumsum(weights, dtype=np.float64)
    chosen = np.searchsorted(bounds, bounds[-1] * np.array([0.2, 0.5, 0.8])).tolist()
    a, b, c = (dense(X[i : i + 1])[0].astype(np.float64) for i in chosen)
    median: Array = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return median


def _absolute_sums(
    block: Block, frame: Frame, theta: Array, stride: int, has_bias: bool
) -> tuple[float, Array, Array, Array]:
    """The total curvature, and that times a typical row. Then for each class and column, the
    curvature of the rows that differ from it, and that times their distance."""
    block = block.sample(stride)
    X = block.X
    curvatures = _curvatures(block, frame, theta) * stride
    totals = curvatures.sum(axis=0, dtype=np.float64)[:, None]
    typical = _typical_row(X, np.einsum("ic->i", curvatures)) * has_bias

    distances = np.abs(X.data - typical[X.indices] if isinstance(X, Csr) else X - typical)

    def summed(measure: np.ufunc) -> Any:
        if not isinstance(X, Csr):
            return combine_rows(measure(distances), curvatures)
        at_zero = measure(np.abs(typical))
        stored = measure(distances) - at_zero[X.indices]
        rows = Csr(stored, X.indices, X.indptr, X.shape, stored.dtype)
        return np.abs(combine_rows(rows, curvatures) + totals * at_zero)

    return totals.sum(), totals.sum() * typical, summed(np.sign), summed(np.positive)


def hidden_step(problem: Problem, point: Point, allowed: float) -> Array | None:
    """A step for the coefficients that may each yet lower the objective by more than `allowed`."""
    slopes, bias_slopes = point.gradient[:, :-1], point.gradient[:, -1:]
    if problem.unit == "linear" or not problem.n:
        return None
    if max(slopes.max(), -slopes.min()) ** 2 < 2 * problem.l2 * allowed:
        return None
    is_sparse = problem.columns.is_sparse
    first_stride = 1 if is_sparse else min(problem.m // FIRST_LOOK_ROWS | 1, MOST_SKIPPED)
    for stride in dict.fromkeys([first_stride, 1]):
        width = problem.k + (0 if is_sparse else problem.n // stride)
        total, typical, involved, distances = problem.total(
            over_parts,
            width,
            _absolute_sums,
            problem.frame,
            point.theta,
            stride,
            problem.fit_intercept,
        )
        shift = typical / total - problem.frame.center
        own_slopes = slopes - bias_slopes * shift
        # An outlier can drag the centre so far off that the other rows' slopes are rounded away.
        largest = np.abs(own_slopes) + 1e-15 * np.sqrt(total) * np.abs(shift)
        curvature = distances**2 / np.maximum(involved, 1e-300) + problem.l2
        is_open = (largest**2 > 2 * allowed * curvature) & problem.free[:-1]
        if stride == 1:  # in a sample, a rare column may show no rows at all
            is_open &= involved > allowed
        if not is_open.any():
            return None
    step = np.zeros_like(point.gradient)
    step[:, :-1] = np.where(is_open, -own_slopes / curvature, 0)
    return problem.without_redundancy(shift_bias(step, shift))


def _weighted_survey(block: Block, frame: Frame, theta: Array) -> Columns:
    weights = np.einsum("ic->i", _curvatures(block, frame, theta), dtype=np.float64)
    return survey_columns(block._replace(weights=weights))


def refocused(problem: Problem, point: Point) -> Point:
    """The same point, with the columns centred and scaled for the rows that have curvature."""
    plain = problem.plain(point.theta)
    problem.refocus(problem.total(_weighted_survey, problem.frame, point.theta))
    return problem.at(problem.centered(plain))
