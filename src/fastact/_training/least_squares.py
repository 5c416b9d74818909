"""Direct solutions for the linear unit."""

from __future__ import annotations

import numpy as np

from fastact._affine import SCORES, Layer
from fastact._arrays import Array
from fastact._training import _kernels
from fastact._training.basis import dependence_cutoff, triangle
from fastact._training.curvature import Factors, gram
from fastact._training.problem import Point, Problem
from fastact._training.row_space import RowSpace, wide_block
from fastact._training.rows import Block, over_parts

MOST_DIRECT_COLUMNS = 8192
# Refinement gains digits only while the Gram matrix's rounding is well under its least pivot.
LEAST_PIVOT: dict[type, float] = {np.float32: 1e-3, np.float64: 1e-9}
ENOUGH_DIGITS: dict[type, float] = {np.float32: 1e-8, np.float64: 1e-13}
MOST_REFINEMENTS = 6


def _weighted_gram(block: Block, center: Array, scale: Array, dtype: type) -> Array:
    rows = np.arange(len(block.y), dtype=np.int64)
    return gram(block.X, center, scale, rows, block.root_weights()[:, None], dtype)


def _by_normal_equations(problem: Problem, start: Point, dtype: type) -> Point | None:
    """Solve, then correct with residuals from X itself, which restores what squaring X loses."""
    stack = problem.rows.total(
        over_parts, problem.n // 16 + 1, _weighted_gram, problem.frame.center, problem.scale, dtype
    )
    factors = Factors(problem, stack, 0.0, damping=0.0)
    if factors.least_pivot < LEAST_PIVOT[dtype]:
        return None
    step = factors.solve(start.gradient)
    point, first = start, np.linalg.norm(step * np.append(np.sqrt(problem.spread), 1), axis=1)
    last, promised = first, _kernels.dot(step, start.gradient) / 2
    is_precise = (
        dtype == np.float64 and factors.least_pivot > 1e-2 and promised < 0.999 * start.objective
    )
    if is_precise:
        return Point(start.theta - step, start.objective - promised, np.zeros_like(step))
    for _ in range(MOST_REFINEMENTS):
        point = problem.moved(point, step, -1)
        step = factors.solve(point.gradient)
        size = np.linalg.norm(step * np.append(np.sqrt(problem.spread), 1), axis=1)
        if (size * size <= ENOUGH_DIGITS[dtype] * first * last).all():
            objective = max(point.objective - _kernels.dot(step, point.gradient) / 2, 0.0)
            return Point(point.theta - step, objective, np.zeros_like(step))
        last = size
    return None


def _by_qr(problem: Problem, start: Point) -> Point:
    """For nearly dependent columns. Of the equally good answers it gives the smallest, in scaled
    units."""
    n, scale = problem.n, np.append(problem.scale, problem.fit_intercept)
    r, cutoff = triangle(problem, start.theta[:, -1]), dependence_cutoff(problem)
    theta = start.theta.copy("K")
    theta += np.linalg.lstsq(r[:, : n + 1], r[:, n + 1 :], rcond=cutoff)[0].T * scale
    return problem.at(theta)


def _by_rows(problem: Problem, block: Block, constant: Array, dtype: type) -> Point | None:
    """Solve for the shares of the rows in W, and correct them with residuals from X itself."""
    roots = block.root_weights()
    space = RowSpace(problem, block, roots, True, dtype)
    if space.least_pivot < LEAST_PIVOT[dtype]:
        return None
    theta, targets = constant.copy(), (block.y.T - constant[:, -1:]) * roots
    shares, residual = np.zeros_like(targets), targets
    for _ in range(MOST_REFINEMENTS):
        shares += space.shares(residual)
        theta[:, :-1] = space.combined(shares)
        layer = Layer(problem.plain(theta), "linear", np.float64, False)
        errors = (block.y - layer.apply(block.X, SCORES, np.empty(block.y.shape))).T * roots
        residual = errors - problem.l2 * shares
        objective = (np.sum(errors**2) + problem.l2 * np.sum(theta[:, :-1] ** 2)) / 2
        # Half the residual's squared norm is the duality gap.
        is_optimal = not problem.l2 or np.sum(residual**2) <= 1e-7 * objective
        is_solved = np.abs(residual).max() <= 1000 * ENOUGH_DIGITS[dtype] * np.abs(targets).max()
        if is_optimal and is_solved:
            return Point(theta, float(objective), np.zeros_like(theta))
    return None


def _precisions(problem: Problem) -> list[type]:
    is_large = problem.columns.entries * min(problem.m, problem.n) > 1 << 27
    in_range = problem.scale.max(initial=0) < 1e12 and problem.spread.max(initial=0) < 1e24
    is_single = not problem.columns.needs_float64 and not problem.frame.far_center
    return [np.float32, np.float64] if is_large and in_range and is_single else [np.float64]


def solve_directly(problem: Problem, constant: Array) -> Point | None:
    """The optimum, from the best constant. None if conjugate gradients suit the shape better."""
    m, n = problem.m, problem.n
    if block := wide_block(problem):
        for dtype in _precisions(problem):
            if point := _by_rows(problem, block, constant, dtype):
                return point
    most_columns = MOST_DIRECT_COLUMNS if m >= n else MOST_DIRECT_COLUMNS // 4
    if n > most_columns or not problem.can_afford(m * n * (n + 64)):
        return None
    start = problem.at(constant)
    for dtype in _precisions(problem):
        if point := _by_normal_equations(problem, start, dtype):
            return point
    return _by_qr(problem, start)
