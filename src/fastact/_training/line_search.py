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


def _up_to_wall(
    problem: Problem,
    start: Point,
    direction: Array,
    slope: float,
    best: tuple[Point, float],
    too_far: float,
) -> tuple[Point, float]:
    """A confident row is a wall with no curvature until it is reached. Short of it, the slope has
    hardly changed, and the next step would run into it again."""
    for _ in range(MOST_TRIALS):
        if dot(best[0].gradient, direction) > 0.9 * slope:
            break
        step = (best[1] + too_far) / 2
        trial = problem.moved(start, direction, step)
        if trial.objective < best[0].objective:
            best = trial, step
        else:
            too_far = step
    return best


def search_line(
    problem: Problem, start: Point, direction: Array, slope: float, step: float
) -> tuple[Point, float] | None:
    """Backtrack from `step` to one that lowers the objective. None if rounding hides them all."""
    noise = 10 * RESOLUTION[problem.frame.dtype] * start.objective
    too_far = 0.0
    for _ in range(MOST_TRIALS if slope < 0 else 0):
        trial = problem.moved(start, direction, step)
        change = trial.objective - start.objective
        if change <= SUFFICIENT_DECREASE * step * slope:
            if too_far:
                return _up_to_wall(problem, start, direction, slope, (trial, step), too_far)
            return trial, step
        # A change lost in rounding still shows in the slope.
        if change <= noise and abs(dot(trial.gradient, direction)) < 0.9 * -slope:
            return trial, step
        if -step * slope < noise / 100:
            break
        parabola = -slope * step / (2 * (change - step * slope))
        too_far = step
        step *= min(max(parabola, 0.1 if change < 100 * start.objective else 0.01), 0.5)
    return None
