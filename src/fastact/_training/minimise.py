"""From a problem to its optimum: a direct solution, or the solver from the best start at hand."""

from __future__ import annotations

import numpy as np

from fastact._arrays import Array
from fastact._objective import linear
from fastact._training.curvature import Kind
from fastact._training.interrupts import interruptibly
from fastact._training.least_squares import solve_directly
from fastact._training.monitor import Monitor
from fastact._training.problem import Point, Problem
from fastact._training.row_space import RowSpace, wide_block
from fastact._training.rows import LocalRows
from fastact._training.schedule import Schedule
from fastact._training.solver import Ending, Solver
from fastact._training.sweeps import swept_start

# The products of this many rows for each class cost about what an easy fit does.
ROWS_PER_CLASS = 400
EXACT_FIT = 1e-20  # the share of y's variance that is left in one


def _gram_products(problem: Problem) -> int:
    products = problem.m * problem.n * min(problem.m, problem.n)
    return 4 * products if problem.can_afford(products) else 0


def _checked(point: Point) -> Point:
    if not point.objective < np.inf:
        raise ValueError("y is so large that its loss overflows float64")
    return point


def _through_row_space(
    problem: Problem, tol: float, monitor: Monitor
) -> tuple[Array, Ending] | None:
    """Solve the same problem, posed on the rows' coordinates in the space that they span."""
    block, most_rows = wide_block(problem), min(ROWS_PER_CLASS * max(problem.k, 4), problem.n / 2)
    if block is None or problem.m > most_rows:
        return None
    space = interruptibly(
        _gram_products(problem), RowSpace, problem, block, np.ones(problem.m), False, np.float64
    )
    coordinates = space.coordinates()
    rows = LocalRows(block._replace(X=coordinates))
    small = Problem(rows, problem.targets, problem.l2, problem.fit_intercept)
    point, ending = minimise(small, None, tol / 10, monitor)
    theta, found = problem.best_constant(), small.plain(point.theta)
    theta[:, -1], found[:, -1] = found[:, -1], 0
    theta[:, :-1] = space.combined(space.shares(linear(found, coordinates).T))
    return theta, ending


def minimise(
    problem: Problem, init: Array | None, tol: float, monitor: Monitor
) -> tuple[Point, Ending]:
    constant = problem.best_constant()
    if problem.unit == "linear" and (
        solution := interruptibly(_gram_products(problem), solve_directly, problem, constant)
    ):
        monitor.record(_checked(solution).objective)
        return solution, Ending.CONVERGED

    schedule, start = Schedule(problem), None
    if init is None and monitor.has_steps_left() and not schedule.is_quick():
        if found := _through_row_space(problem, tol, monitor):
            start = problem.at(found[0])
            if found[1] is Ending.CALLBACK:
                return start, Ending.CALLBACK
        elif (
            schedule.best_kind() == Kind.DIAGONAL
            and (swept := swept_start(problem, constant, tol)) is not None
        ):
            start = problem.at(problem.centered(swept))
            if monitor.record(start.objective):
                return start, Ending.CALLBACK
    at_constant = False
    if start is None or not start.objective < np.inf:
        start, at_constant = _checked(problem.at(constant)), True
    negligible = 0.0
    if problem.unit == "linear" and not problem.l2:
        negligible = EXACT_FIT * (start if at_constant else problem.at(constant)).objective
    # Far from the optimum the curvature vanishes, so a start worse than no start is dropped.
    if (
        init is not None
        and (warm := problem.at(problem.centered(init))).objective < start.objective
    ):
        start, at_constant = warm, False
    schedule.note_start(at_constant)
    solver = Solver(problem, schedule, start, tol, negligible)
    ending = solver.run(monitor)
    return solver.point, ending
