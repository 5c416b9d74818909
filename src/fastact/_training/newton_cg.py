"""Newton steps by conjugate gradients, for a theta too wide for any Gram matrix."""

from __future__ import annotations

import math

import numpy as np

from fastact._arrays import Array
from fastact._training._kernels import blend, dot
from fastact._training.problem import Frame, Point, Problem, fused_pass, probabilities
from fastact._training.rows import Block

MOST_STEPS = 250
KEPT_PROBABILITIES = 1 << 26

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


class NewtonSystem:
    """The Hessian at one point, as products with it."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem, self.point, self.frame = problem, point, problem.frame
        weight = problem.targets.weight
        is_mild = problem.is_well_conditioned and problem.l2 < 1e6 and problem.unit != "linear"
        if is_mild and problem.columns.is_sparse and problem.k > 1 and not self.frame.far_center:
            self.frame = self.frame._replace(dtype=np.float32)
        keeps = problem.rows.is_local and problem.m * problem.k <= KEPT_PROBABILITIES
        self.kept: Kept = {} if keeps else None
        self.totals = np.full(problem.k, weight)
        if problem.unit != "linear":
            self.totals = (
                problem.total(_total_curvature, self.frame, point.theta, self.kept) + 1e-30
            )

    def distance_bound(self) -> float:
        """From the optimum. The penalty alone curves the weights by l2, and the bias can shift
        their gradient by its own times a row's length."""
        problem, gradient = self.problem, self.point.gradient
        if not problem.l2:
            return math.inf
        bias = gradient[:, -1] ** 2
        length = math.sqrt(dot(gradient, gradient)) + math.sqrt(bias.sum() * problem.spread.sum())
        return float(length**2 / problem.l2 + (bias / self.totals).sum()) / 2

    def _inverse_diagonal(self) -> Array:
        problem, typical = self.problem, self.totals.mean()
        inverse, free = np.empty_like(self.point.gradient, self.frame.dtype), problem.free[:-1]
        spread = problem.spread
        if problem.is_well_conditioned and problem.m < problem.n:
            # Scaling the light columns apart would lead out of the rows' span, for no gain.
            spread = np.maximum(spread, spread.sum() / problem.m)
        inverse[:, :-1] = free / (typical * spread + problem.l2 + ~free)
        inverse[:, -1] = problem.fit_intercept / np.maximum(self.totals, 1e-3 * typical)
        return inverse

    def solve(self, forcing: float, enough: float) -> tuple[Array, bool]:
        """Return the Newton step, and whether it is as exact as was asked.

        It stops once more products would add little to the decrease that the step promises:
        `forcing` times that decrease, or `enough`.
        """
        problem, inverse = self.problem, self._inverse_diagonal()
        residual = np.negative(self.point.gradient, dtype=self.frame.dtype)
        search, step = residual * inverse, np.zeros_like(residual)
        length = first = dot(residual, search)
        gains: list[float] = []
        while length > 1e-24 * first and len(gains) < MOST_STEPS:
            product = problem.total(
                _hessian_product, self.frame, self.point.theta, self.kept, search, problem.l2
            )
            curvature = dot(search, product)
            if not curvature > 0:
                step = step if gains else search
                break
            size, previous = length / curvature, length
            blend(step, size, search, 1, step)
            gains.append(size * length / 2)
            length = blend(residual, -size, product, 1, residual, residual, z_scale=inverse)
            gained, recent = sum(gains), sum(gains[-(len(gains) // 4 + 1) :])
            is_flat = len(gains) > 1 and recent < max(forcing * gained, enough)
            # A small gain would end the fit, and a plateau can hide a large one. So then what is
            # left must be small even at the least curvature there is, the penalty's.
            if (is_flat and length < forcing * first) and (
                gained > 8 * enough
                or length < 1e-14 * first
                or np.square(residual[:, :-1]).sum() < 64 * enough * problem.l2
            ):
                break
            blend(search, 1, residual, length / previous, search, x_scale=inverse)
        return step.astype(np.float64, copy=False), len(gains) < MOST_STEPS
