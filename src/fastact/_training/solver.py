"""The one minimiser: preconditioned descent, a line search and a stopping rule without units."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import Enum

import numpy as np

from fastact._arrays import Array
from fastact._training._kernels import dot
from fastact._training.curvature import LEAST_FLOAT32_PIVOT, Kind, build_factors
from fastact._training.lbfgs import Lbfgs
from fastact._training.newton_cg import NewtonSystem
from fastact._training.problem import Point, Problem
from fastact._training.schedule import Schedule

# How finely each precision resolves the objective.
RESOLUTION = {np.float32: 1e-7, np.float64: 1e-15}
SUFFICIENT_DECREASE = 1e-4
MOST_TRIALS = 40
RATE_WINDOW = 6
DEBUG = False


class Ending(Enum):
    """Why a fit ended, worded for a warning."""

    CONVERGED = ""
    CALLBACK = "the callback stopped it"
    MAX_ITER = "it reached max_iter"
    SEPARABLE = "the classes are separable, so with l2=0 there is no finite optimum; use l2 > 0"
    STALLED = "rounding error hides any further progress; use a larger l2 or tol"


def search_line(problem: Problem, start: Point, direction: Array, slope: float) -> tuple[Point, float] | None:
    """Backtrack from a whole step to one that lowers the objective."""
    step, noise = 1.0, 10 * RESOLUTION[problem.frame.dtype] * start.objective
    for _ in range(MOST_TRIALS):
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


class Solver:
    def __init__(self, problem: Problem, schedule: Schedule, start: Point, tol: float, at_constant: bool) -> None:
        self.problem, self.point, self.tol = problem, start, tol
        self.first_objective = start.objective
        self.at_constant = at_constant
        self.schedule = schedule
        self.lbfgs: Lbfgs | None = None
        self.promises: list[float] = []  # the decrease that each step since the last build promised

    def _use_float64(self) -> bool:
        changed = self.problem.use_float64()
        if changed:
            self.point = self.problem.at(self.point.theta)
        return changed

    def _rebuild(self) -> None:
        problem, schedule = self.problem, self.schedule
        self.lbfgs = None
        kind, rows = schedule.next_build(self.at_constant)
        factors = build_factors(problem, self.point.theta, kind, rows, schedule.dtype)
        if factors.least_pivot < LEAST_FLOAT32_PIVOT and schedule.dtype == np.float32:
            schedule.dtype = np.float64
            del factors
            self._use_float64()
            factors = build_factors(problem, self.point.theta, kind, rows, schedule.dtype)
        if DEBUG: print('  build', kind.name, int(rows), schedule.dtype.__name__, problem.frame.dtype.__name__, f'{factors.least_pivot:.1e}')
        schedule.note_build(self.point.objective)
        self.lbfgs, self.promises = Lbfgs(factors, self.point), []

    def _direction(self) -> tuple[Array, float, float]:
        """A direction, the slope along it, and the estimated distance from the optimum."""
        problem, point = self.problem, self.point
        if self.lbfgs is None:
            last = self.promises[-1] / point.objective if self.promises else 1.0
            forcing = 1e-4 if problem.unit == "linear" else min(0.1, max(math.sqrt(last), 0.01))
            enough = self.tol * point.objective / 8
            system = NewtonSystem(problem, point)
            # A bound needs less of a margin than an estimate does.
            if (distance := system.distance_bound() / 4) <= self.tol * point.objective:
                return point.gradient, 0.0, distance
            direction, is_complete = system.solve(forcing, enough)
        else:
            direction, is_complete = self.lbfgs.direction(), True
        slope = dot(point.gradient, problem.without_redundancy(direction))
        self.promises.append(max(-slope / 2, 0.0))
        if self.lbfgs is None or self.schedule.is_exact() or not slope:
            return direction, slope, (2 if is_complete else 50) * self.promises[-1]
        # The steps to come form a roughly geometric series, whose rate the latest ones show.
        recent = self.promises[-max(RATE_WINDOW, len(self.promises) // 3) - 1 :]
        if len(recent) < 3:
            return direction, slope, 100 * max(recent)
        latest = max(recent[-1], recent[-2] / 2)
        rate = (latest / max(recent[0], recent[1], 1e-300)) ** (1 / (len(recent) - 1))
        return direction, slope, latest / max(1 - rate, 0.01)

    def _is_separated(self) -> bool:
        """A total loss under that of one row on the boundary puts every row on its own side."""
        problem, objective = self.problem, self.point.objective
        return (
            problem.l2 == 0
            and problem.unit != "linear"
            and objective < min(math.log(2) * problem.targets.least_weight, 1e-6 * problem.targets.weight)
        )

    def run(self, max_iter: int, after_step: Callable[[Point], bool]) -> Ending:
        problem, schedule = self.problem, self.schedule
        iteration = 0
        while not self._is_separated():
            if problem.unit != "linear" and schedule.is_due(self.point.objective):
                self._rebuild()
            direction, slope, distance = self._direction()
            objective = self.point.objective
            if DEBUG: print(iteration, problem.passes, f'{objective / problem.m:.9f} {-slope/2/objective:.1e} {distance/objective:.1e}')
            is_resolved = distance <= RESOLUTION[problem.frame.dtype] * objective
            is_confident = objective < 1e-4 * problem.targets.weight
            if ((is_resolved and self.tol < 1e-7) or is_confident) and self._use_float64():
                self._restart()
                continue
            is_exact_fit = problem.unit == "linear" and objective <= 1e-20 * self.first_objective
            if distance <= self.tol * objective or is_resolved or is_exact_fit:
                # An old preconditioner can hide directions that have flattened since.
                if self.lbfgs is None or schedule.is_fresh or not (schedule.is_stale(objective) or schedule.is_cheap()):
                    return Ending.CONVERGED
                self._rebuild()
                continue
            if iteration >= max_iter:
                return Ending.MAX_ITER
            found = search_line(problem, self.point, direction, slope) if slope < 0 else None
            if found is None:
                if self._use_float64() or (self.lbfgs is not None and not schedule.is_fresh):
                    self._restart()
                    continue
                return Ending.CONVERGED if -slope <= self.tol * objective else Ending.STALLED
            self.point, iteration = found[0], iteration + 1
            self.at_constant = schedule.is_fresh = False
            if after_step(self.point):
                return Ending.CALLBACK
            if self.lbfgs is not None and not schedule.is_due(self.point.objective):
                self.lbfgs.record(self.point)
        return Ending.SEPARABLE

    def _restart(self) -> None:
        if self.lbfgs is not None:
            self._rebuild()
