"""How far to go along a direction."""

from __future__ import annotations

import numpy as np

from fastact._arrays import Array
from fastact._training._kernels import dot
from fastact._training.problem import Point, Problem

# How finely each precision resolves the objective.
RESOLUTION = {np.float32: 1e-7, np.float64: 1e-15}
SUFFICIENT_DECREASE = 1e-4
MOST_TRIALS = 40


def search_line(
    problem: Problem, start: Point, direction: Array, slope: float, step: float
) -> tuple[Point, float] | None:
    """Backtrack from `step` to one that lowers the objective. None if rounding hides them all."""
    noise = 10 * RESOLUTION[problem.frame.dtype] * start.objective
    for _ in range(MOST_TRIALS if slope < 0 else 0):
        trial = problem.moved(start, direction, step)
        change = trial.objective - start.objective
        if change <= SUFFICIENT_DECREASE * step * slope:
            return trial, step
        # A change lost in rounding still shows in the slope.
        if change <= noise and abs(dot(trial.gradient, direction)) < 0.9 * -slope:
            return trial, step
        if -step * slope < noise / 100:
            break
        parabola = -slope * step / (2 * (change - step * slope))
        step *= min(max(parabola, 0.1 if change < 100 * start.objective else 0.01), 0.5)
    return None
