"""The objective, in centred coordinates.

The solver's theta scores x − center, so its bias differs from the model's. The weights, and so the
penalty, are the model's own.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from fastact import _affine
from fastact._arrays import Array
from fastact._features import Features
from fastact._training import _kernels
from fastact._training.columns import Columns, survey_columns
from fastact._training.rows import Block, Rows, over_parts
from fastact._training.targets import Targets

# A mean this many standard deviations from 0 costs too many digits to go through the bias.
FAR_CENTER = 8.0
# The score of a class that never occurs: its true optimum is −inf.
LEAST_LOG_ODDS = -30.0
# Below this many products in a pass, float32 would save less time than Python takes.
SMALL_PASS = 1 << 21
# A bound on the condition number under which conjugate gradients are quick, even in float32.
MILD_CONDITION = 1e6


class Frame(NamedTuple):
    """What a function of a block needs to know of the whole problem."""

    unit: str
    k: int
    center: Array
    far_center: bool
    dtype: Any  # of the arithmetic


class Point(NamedTuple):
    theta: Array
    objective: float
    gradient: Array


def fused_pass(
    block: Block, frame: Frame, theta: Array, l2: float, y: Array | None = None
) -> tuple[float, Array]:
    """A part's loss and gradient or, given its probabilities as y, its Hessian times theta."""
    is_product = y is not None and frame.unit != "linear"
    y = block.y if y is None else y
    grad = np.empty_like(theta)
    loss = _affine.fused_gradient(
        theta,
        block.X,
        grad,
        frame.unit,
        frame.dtype == np.float64,
        y if y.ndim == 1 else None,
        y if y.ndim == 2 else None,
        1.0,
        block.weights,
        l2 if block.first_row == 0 and len(y) else 0.0,  # exactly one part adds the penalty
        frame.center,
        frame.far_center,
        is_product,
    )
    return (np.inf, np.zeros_like(grad)) if loss is None else (loss, grad)


def combine_rows(X: Features, shares: Array, frame: Frame | None = None) -> Array:
    """For each column of `shares`, that combination of the rows, centred if there is a frame."""
    (_, k), n = shares.shape, X.shape[1]
    frame = frame or Frame("linear", k, np.zeros(n), False, np.float64)
    frame = frame._replace(unit="linear", dtype=np.float64)
    # At theta = 0, the linear unit's gradient for the targets −t is the combination t.
    return fused_pass(Block(X, -shares, None, 0), frame, np.zeros((k, n + 1)), 0)[1][:, :-1]


def shift_bias(theta: Array, center: Array) -> Array:
    """In place: from a theta that scores x − center to one that scores x."""
    theta[:, -1] -= np.einsum("cj,j->c", theta[:, :-1], center)
    return theta


def probabilities(block: Block, frame: Frame, theta: Array, order: Literal["C", "F"]) -> Array:
    dtype = np.float64 if frame.far_center else frame.dtype
    layer = _affine.Layer(shift_bias(theta.astype(dtype), frame.center), frame.unit, dtype, False)
    out = np.empty((len(block.y), frame.k), frame.dtype, order)
    layer.apply(block.X, _affine.PROBABILITIES, out)
    return out


class Problem:
    def __init__(self, rows: Rows, targets: Targets, l2: float, fit_intercept: bool) -> None:
        self.rows, self.targets, self.l2, self.fit_intercept = rows, targets, l2, fit_intercept
        self.unit, self.m, self.k = targets.unit, targets.rows, len(targets.means)
        self.columns = columns = rows.total(over_parts, 1, survey_columns)
        self.n = len(columns.mean)
        self.order: Literal["C", "F"] = "F" if columns.is_sparse else "C"

        mean, variance = columns.mean, columns.squares / targets.weight
        variance[variance <= (1e-15 * mean) ** 2] = 0
        # Each column's mean square about the centre. One with none keeps the coefficient 0.
        self.spread = variance if fit_intercept else variance + mean * mean
        is_free = self.spread > 0
        is_far = mean * mean > FAR_CENTER**2 * variance
        self.free = np.append(is_free, fit_intercept)
        self.scale = self._scale()
        self.frozen = np.flatnonzero(~self.free)
        self.is_well_conditioned = targets.weight * (self.spread.sum() + 1) < MILD_CONDITION * l2
        if not l2 and (is_tiny := is_free & (self.spread < 1e-280)).any():
            raise ValueError(
                f"X's column {is_tiny.argmax()} is so small that its variance underflows"
            )

        center = mean if fit_intercept else np.zeros(self.n)
        far_center = bool(fit_intercept and is_far.any())
        sizes = np.sqrt(variance + mean * mean)
        single = not (
            columns.needs_float64
            or self.unit == "linear"
            or columns.entries * self.k < SMALL_PASS
            or (is_far.any() and (columns.is_sparse or not fit_intercept))
            or ((sizes > 1e12) | (is_free & (sizes < 1e-12))).any()
        )
        if single:  # then float32 subtracts the centre exactly as given
            center = center.astype(np.float32).astype(np.float64)
        self.frame = Frame(
            self.unit, self.k, center, far_center, np.float32 if single else np.float64
        )
        self.passes = 0

    def _scale(self) -> Array:
        is_free = self.free[:-1]
        scale: Array = is_free / np.sqrt(self.spread + self.l2 / self.targets.weight + ~is_free)
        return scale

    def use_float64(self) -> bool:
        """Go on in double precision. Return whether that is a change."""
        was_single = self.frame.dtype == np.float32
        self.frame = self.frame._replace(dtype=np.float64)
        return bool(was_single)

    def refocus(self, columns: Columns) -> None:
        """Take the centre and the scales from other statistics than the plain ones."""
        center = columns.mean if self.fit_intercept else self.frame.center
        spread = columns.squares / columns.weight + (columns.mean - center) ** 2
        self.spread = np.where(spread > 1e-280, spread, self.spread) * self.free[:-1]
        self.scale = self._scale()
        self.frame = Frame(self.unit, self.k, center, self.fit_intercept, np.float64)
        self.is_well_conditioned = False

    def can_afford(self, products: int) -> bool:
        """Whether a Gram matrix that takes so many dense products beats conjugate gradients."""
        small = 1 << (25 if self.is_well_conditioned else 37)
        return not self.columns.is_sparse or products <= max(4000 * self.columns.entries, small)

    def total(self, function: Any, *args: Any) -> Any:
        self.passes += 1
        return self.rows.total(over_parts, self.k, function, *args)

    def at(self, theta: Array) -> Point:
        objective, gradient = self.total(fused_pass, self.frame, theta, self.l2)
        gradient[:, self.frozen] = 0
        return Point(theta, objective, gradient)

    def moved(self, start: Point, direction: Array, step: float) -> Point:
        theta = np.empty_like(direction)
        _kernels.blend(theta, step, direction, 1, start.theta)
        return self.at(theta)

    def without_redundancy(self, theta: Array) -> Array:
        """Softmax ignores a vector added to every row, and the penalty is least at a sum of 0."""
        if self.unit == "softmax":
            theta -= theta.sum(axis=0) / self.k
        return theta

    def best_constant(self) -> Array:
        theta, means = np.zeros((self.k, self.n + 1), order=self.order), self.targets.means
        if self.fit_intercept and self.unit == "linear":
            theta[:, -1] = means
        elif self.fit_intercept:
            least = np.exp(LEAST_LOG_ODDS)
            bias = np.log(np.maximum(means, least))
            against = (
                bias.mean() if self.unit == "softmax" else np.log(np.maximum(1 - means, least))
            )
            theta[:, -1] = bias - against
        return theta

    def centered(self, plain: Array) -> Array:
        theta = shift_bias(np.array(plain, np.float64, order=self.order), -self.frame.center)
        theta[:, self.frozen] = 0
        return self.without_redundancy(theta)

    def plain(self, theta: Array) -> Array:
        return shift_bias(theta.copy("K"), self.frame.center)
