"""The one minimiser: preconditioned descent, with a stopping rule that has no units."""

from __future__ import annotations

import math
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np

from fastact._arrays import Array
from fastact._training._kernels import dot
from fastact._training.basis import Basis, find_basis
from fastact._training.curvature import LEAST_FLOAT32_PIVOT, LEAST_FLOAT64_PIVOT, build_factors
from fastact._training.interrupts import interruptibly
from fastact._training.lbfgs import Lbfgs
from fastact._training.line_search import RESOLUTION, search_line
from fastact._training.monitor import Monitor
from fastact._training.newton_cg import NewtonSystem
from fastact._training.outliers import hidden_step, refocused
from fastact._training.problem import Point, Problem
from fastact._training.schedule import FLOAT32_PRODUCT_NS, Schedule
from fastact._training.stopping import Promises, doubt, has_separable_label, is_separated

# Under this mean loss, float32 has too few digits of 1 − p left for the curvature.
LEAST_FLOAT32_LOSS = 1e-4
LEAST_HIDDEN = 1e-9  # the least relative progress that is looked for behind outliers
RETRIES = 4  # in a row that gain nothing
CRAWL_MARGIN = 300  # how much further than its estimate a crawling Newton's method may be
REFOCUS_EVERY = 300  # iterations, after which the columns' plain scales are suspect


class Ending(Enum):
    """Why a fit ended, worded for a warning."""

    CONVERGED = "it converged"
    CALLBACK = "the callback stopped it"
    MAX_ITER = "it reached max_iter"
    SEPARABLE = "the classes are separable, so with l2=0 there is no finite optimum; use l2 > 0"
    STALLED = "rounding error hides any further progress; use a larger l2 or tol"


class Proposal(NamedTuple):
    direction: Array
    slope: float
    distance: float  # from the optimum, estimated


class Solver:
    """Steps come from L-BFGS on Gram matrices or, while those cost too much, from Newton-CG."""

    def __init__(
        self, problem: Problem, schedule: Schedule, start: Point, tol: float, negligible: float
    ) -> None:
        """An objective under `negligible` is an exact fit."""
        self.problem, self.schedule, self.point = problem, schedule, start
        self.tol, self.negligible = max(tol, RESOLUTION[np.float64]), negligible
        self.lbfgs: Lbfgs | None = None
        self.promises = Promises()
        self.step = 1.0
        self.basis: Basis | None = None
        self.has_sought_basis = False

    def run(self, monitor: Monitor) -> Ending:
        """Descend, and go on for as long as outliers may be hiding progress."""
        reached: list[float] = []
        while (ending := self._descend(monitor)) in (Ending.CONVERGED, Ending.STALLED):
            point, allowed = self.point, max(self.tol, LEAST_HIDDEN) * self.point.objective
            reached.append(point.objective)
            # An outlier that really holds the optimum back is run into again after each retry.
            if len(reached) > RETRIES and reached[-1 - RETRIES] - point.objective < allowed:
                break
            if (step := hidden_step(self.problem, point, allowed)) is None:
                break
            if not monitor.has_steps_left():
                return Ending.MAX_ITER
            self._use_float64()
            if found := search_line(self.problem, self.point, step, dot(point.gradient, step), 1):
                self.point = found[0]
                if monitor.record(self.point.objective):
                    return Ending.CALLBACK
            self.schedule.use_every_row()
            self._refocus()
        if ending is Ending.CONVERGED and has_separable_label(self.problem, self.point.theta):
            return Ending.SEPARABLE
        return ending

    def _descend(self, monitor: Monitor) -> Ending:
        problem, schedule = self.problem, self.schedule
        while not is_separated(problem, self.point.objective):
            if self.point.objective <= self.negligible:
                return Ending.CONVERGED
            if schedule.is_due(self.point.objective):
                self._rebuild()
            proposal = self._by_lbfgs(self.lbfgs) if self.lbfgs else self._by_newton_cg()
            distance = proposal.distance / self.point.objective
            if self._is_converged(distance):
                return Ending.CONVERGED
            if self._needs_closer_look(distance):
                self._restart()
                continue
            if not monitor.has_steps_left():
                return Ending.MAX_ITER
            found = search_line(problem, self.point, proposal.direction, proposal.slope, self.step)
            if found is None:
                if self._use_float64() or (self.lbfgs and not schedule.is_fresh):
                    self._restart()
                    continue
                is_close = -proposal.slope <= max(self.tol, 1e-13) * self.point.objective
                return Ending.CONVERGED if is_close else Ending.STALLED
            self.point, step = found
            self.step = min(max(2 * step, 0.3), 1.0)
            schedule.note_step(
                step, distance, self.promises.steps_to(self.tol * self.point.objective)
            )
            if monitor.record(self.point.objective):
                return Ending.CALLBACK
            if len(monitor.history) % REFOCUS_EVERY == 0 and problem.unit != "linear":
                self._refocus()
            elif self.lbfgs and not schedule.is_due(self.point.objective):
                self.lbfgs.record(self.point)
        return Ending.SEPARABLE

    def _slope(self, direction: Array) -> float:
        slope = dot(self.point.gradient, self.problem.without_redundancy(direction))
        self.promises.add(-slope / 2)
        return slope

    def _by_lbfgs(self, lbfgs: Lbfgs) -> Proposal:
        direction = lbfgs.direction()
        slope = self._slope(direction)
        if self.schedule.is_exact() or not slope:
            return Proposal(direction, slope, abs(slope))
        # One very steep direction shrinks all of L-BFGS's steps, but not the preconditioner's.
        unshrunk = dot(self.point.gradient, lbfgs.solved) / 8
        return Proposal(direction, slope, max(self.promises.still_to_come(), unshrunk))

    def _by_newton_cg(self) -> Proposal:
        point, promised = self.point, self.promises.values
        system, allowed = NewtonSystem(self.problem, point), self.tol * point.objective
        # A bound needs less of a margin than an estimate does.
        if (distance := system.distance_bound() / 4) <= allowed:
            return Proposal(np.zeros_like(point.gradient), 0.0, distance)
        forcing = (
            min(max(math.sqrt(promised[-1] / point.objective), 0.01), 0.1) if promised else 0.1
        )
        direction, is_complete = system.solve(
            max(self.tol, 1e-8) if self.problem.unit == "linear" else forcing, allowed / 8
        )
        slope = self._slope(direction)
        return Proposal(direction, slope, abs(slope) * (1 if is_complete else 25))

    def _is_converged(self, distance: float) -> bool:
        if self.schedule.softening or self.tol < RESOLUTION[self.problem.frame.dtype]:
            return False
        is_newton = self.schedule.kind == self.schedule.strongest
        if (
            is_newton
            and self.tol > LEAST_HIDDEN
            and self.promises.is_crawling(self.schedule.is_exact())
        ):
            distance *= CRAWL_MARGIN
        if self.lbfgs:
            if self.schedule.is_worth_confirming():
                return False
            distance *= doubt(self.point.objective, self.schedule.built_at_objective, self.tol)
        return distance <= self.tol

    def _needs_closer_look(self, distance: float) -> bool:
        """Whether to go on with more precision or a fresh preconditioner, instead of a step."""
        problem = self.problem
        is_confident = self.point.objective < LEAST_FLOAT32_LOSS * problem.targets.weight
        if (is_confident or self.tol < RESOLUTION[np.float32] > distance) and self._use_float64():
            return True
        if self.schedule.softening:
            is_close = distance <= max(self.tol, 1e-4)
            if is_close:
                self.schedule.stop_softening()
            return is_close
        if distance > self.tol or self.schedule.is_exact():
            return False
        return self.schedule.is_worth_confirming() or not self.promises.is_racing()

    def _use_float64(self) -> bool:
        changed = self.problem.use_float64()
        if changed:
            self.point = self.problem.at(self.point.theta)
        return changed

    def _refocus(self) -> None:
        self.point = refocused(self.problem, self.point)
        self.basis, self.has_sought_basis = None, False
        self._restart()

    def _restart(self) -> None:
        if self.lbfgs:
            self._rebuild()

    def _rebuild(self) -> None:
        problem, schedule = self.problem, self.schedule
        self.lbfgs = None  # frees the old factors first
        plan = schedule.next_build(self.point.objective)
        products = schedule.cost / FLOAT32_PRODUCT_NS
        build = partial(interruptibly, products, build_factors, problem, self.point.theta, *plan)
        factors = build(schedule.dtype, self.basis)
        if factors.least_pivot < LEAST_FLOAT32_PIVOT and schedule.dtype == np.float32:
            del factors
            schedule.widen()
            self._use_float64()
            factors = build(schedule.dtype, self.basis)
        if factors.least_pivot < LEAST_FLOAT64_PIVOT and not self.has_sought_basis:
            self.has_sought_basis = True
            self.basis = interruptibly(8 * problem.m * problem.n**2, find_basis, problem)
            if self.basis:
                del factors
                self._use_float64()
                factors = build(schedule.dtype, self.basis)
        schedule.note_build(self.point.objective)
        self.lbfgs, self.promises.since_build = Lbfgs(factors, self.point), 0
