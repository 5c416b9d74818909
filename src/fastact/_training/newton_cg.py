"""Newton steps by conjugate gradients, for a theta too wide for any Gram matrix."""

from __future__ import annotations

import numpy as np

from fastact._arrays import Array
from fastact._training._kernels import blend, dot
from fastact._training.problem import Frame, Point, Problem, fused_pass, probabilities
from fastact._training.rows import Block

MOST_STEPS = 250
# Over this bound on the condition number, products with the Hessian need float64.
FLOAT32_CONDITION = 1e6
KEPT_PROBABILITIES = 1 << 26
MIX = 1.0

Kept = dict[int, Array] | None


def _probabilities(block: Block, frame: Frame, theta: Array, kept: Kept) -> Array:
    if kept is None:
        return probabilities(block, frame, theta, "C")
    if block.first_row not in kept:
        kept[block.first_row] = probabilities(block, frame, theta, "C")
    return kept[block.first_row]


def _total_curvature(block: Block, frame: Frame, theta: Array, kept: Kept) -> Array:
    p = _probabilities(block, frame, theta, kept)
    weights = np.ones(len(p), p.dtype) if block.weights is None else block.weights
    total: Array = np.einsum("i,ic->c", weights, p * (1 - p))
    return total


def _hessian_product(
    block: Block, frame: Frame, theta: Array, kept: Kept, vector: Array, l2: float
) -> Array:
    if frame.unit == "linear":
        y = np.broadcast_to(0.0, block.y.shape)
    else:
        y = _probabilities(block, frame, theta, kept)
    return fused_pass(block, frame, vector, l2, y)[1]


def newton_direction(problem: Problem, point: Point, forcing: float, enough: float) -> tuple[Array, int, bool]:
    """Return the step, the products that it took, and whether it is as exact as was asked.

    It stops once further products would add little to the decrease that the step promises:
    `forcing` times that decrease, or `enough`.
    """
    frame, weight, l2 = problem.frame, problem.targets.weight, problem.l2
    if problem.columns.is_sparse and not frame.far_center and problem.unit != "linear":
        if weight * (problem.spread.sum() + 1) < FLOAT32_CONDITION * l2 < 1e12:
            frame = frame._replace(dtype=np.float32)
    kept: Kept = {} if problem.rows.is_local and problem.m * problem.k <= KEPT_PROBABILITIES else None
    totals = np.full(problem.k, weight)
    if problem.unit != "linear":
        totals = problem.total(_total_curvature, frame, point.theta, kept) + 1e-30
    typical = totals.mean()
    inverse = np.empty_like(point.gradient, frame.dtype)
    inverse[:, :-1] = problem.free[:-1] / (MIX * typical * problem.spread + l2 + ~problem.free[:-1])
    inverse[:, -1] = problem.fit_intercept / (MIX * np.maximum(totals, 1e-3 * typical))

    residual = np.negative(point.gradient, dtype=frame.dtype)
    search, step = residual * inverse, np.zeros_like(residual)
    length = first = dot(residual, search)
    gains: list[float] = []
    while length > 1e-24 * first and len(gains) < MOST_STEPS:
        product = problem.total(_hessian_product, frame, point.theta, kept, search, l2)
        curvature = dot(search, product)
        if not curvature > 0:
            if not gains:
                step = search
            break
        size = length / curvature
        blend(step, size, search, 1, step)
        gains.append(size * length / 2)
        previous, length = length, blend(residual, -size, product, 1, residual, residual, None, inverse)
        recent = sum(gains[-(len(gains) // 4 + 1) :])
        if len(gains) > 1 and recent < max(forcing * sum(gains), enough) and length < forcing * first:
            break
        blend(search, 1, residual, length / previous, search, None, inverse)
    return step.astype(np.float64, copy=False), len(gains), len(gains) < MOST_STEPS
