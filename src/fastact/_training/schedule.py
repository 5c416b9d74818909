"""Which preconditioner to build, from how many rows, and when.

Costs are rough nanoseconds, worked out from shapes and never timed, so a fit is repeatable. The
rule throughout is to spend on preconditioning about what has been spent on passes: an easy problem
ends before it pays for much, and a hard one works its way up to Newton's method.
"""

from __future__ import annotations

import numpy as np

from fastact._training.curvature import Kind, stack_shape
from fastact._training.problem import Problem

FLOAT32_PRODUCT_NS = 0.01
BUILD_OVERHEAD_NS = 1e5
STACK_BYTES = 1 << 28
LONGEST_BUILD_NS = 6e10
ROWS_PER_COLUMN = {Kind.SHARED: 4, Kind.PER_CLASS: 4, Kind.FULL: 12}
FIRST_BUDGET = {Kind.SHARED: 20, Kind.PER_CLASS: 30, Kind.FULL: 30}  # in passes
STALE = 0.05  # the relative fall in the objective after which a preconditioner is out of date
PATIENCE = 0.5
GROWTH = 0.15


class Schedule:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        m, k, columns = problem.m, problem.k, problem.columns
        self.dtype: type = np.float32  # of the matrices
        product_ns = FLOAT32_PRODUCT_NS * np.dtype(problem.frame.dtype).itemsize / 4
        self.pass_ns = problem.rows.round_ns + m * (k + 4) * product_ns * 40
        if columns.is_sparse:
            self.pass_ns += columns.entries * (2 + 12 * k * product_ns) + 3 * k * problem.n
        else:
            self.pass_ns += 2 * columns.entries * max(k, 8) * product_ns
        self.strongest = Kind.FULL if problem.unit == "softmax" else Kind.PER_CLASS
        if self.build_ns(self.strongest, m) < 4 * BUILD_OVERHEAD_NS:
            self.dtype = np.float64
        self.kind = Kind.DIAGONAL
        self.rows = 0.0
        self.built_at_pass, self.built_at_objective = 0, np.inf
        self.is_fresh = False

    def _row_ns(self, kind: Kind) -> float:
        count, size = stack_shape(kind, self.problem.k, self.problem.n)
        product_ns = FLOAT32_PRODUCT_NS * np.dtype(self.dtype).itemsize / 4
        return count * (size * (size + 64) / 2 * product_ns + 20)

    def build_ns(self, kind: Kind, rows: float) -> float:
        count, size = stack_shape(kind, self.problem.k, self.problem.n)
        factoring = self._row_ns(kind) * size / 2 + count * size * size
        return BUILD_OVERHEAD_NS + self.pass_ns + self._row_ns(kind) * rows + factoring

    def _rows_for(self, kind: Kind) -> float:
        _, size = stack_shape(kind, self.problem.k, self.problem.n)
        budget = (GROWTH * self.problem.passes + 1) * self.pass_ns + 2 * BUILD_OVERHEAD_NS
        rows = max(ROWS_PER_COLUMN[kind] * size, budget / self._row_ns(kind))
        return self.problem.m if rows > 0.7 * self.problem.m else rows

    def best_kind(self) -> Kind:
        problem = self.problem
        for kind in (Kind.FULL, Kind.PER_CLASS, Kind.SHARED):
            count, size = stack_shape(kind, problem.k, problem.n)
            cost = self.build_ns(kind, self._rows_for(kind))
            # Each iteration also reads the factors.
            cost += 40 * 0.05 * problem.k * (problem.n + 1) * size
            fits = count * size * size * 4 <= max(STACK_BYTES, problem.columns.entries / 2)
            budget = (FIRST_BUDGET[kind] + problem.passes / 2) * self.pass_ns
            if kind <= self.strongest and fits and cost <= min(budget, LONGEST_BUILD_NS):
                return max(kind, self.kind)
        return self.kind

    def is_stale(self, objective: float) -> bool:
        return objective < self.built_at_objective * (1 - STALE)

    def is_cheap(self) -> bool:
        return self.build_ns(self.kind, self.rows) <= 3 * self.pass_ns + 3 * BUILD_OVERHEAD_NS

    def is_exact(self) -> bool:
        return self.is_fresh and self.kind == self.strongest and self.rows >= self.problem.m

    def is_due(self, objective: float) -> bool:
        if self.kind == Kind.DIAGONAL:
            return self.best_kind() != Kind.DIAGONAL
        cost, since = self.build_ns(self.kind, self.rows), self.problem.passes - self.built_at_pass
        if cost <= 4 * BUILD_OVERHEAD_NS + problem_round(self.problem) and self.problem.rows.is_local:
            return since > 0
        if since * self.pass_ns < PATIENCE * cost and self.built_at_pass > 4:
            return False
        if self.is_stale(objective):
            return since >= 2
        return since >= max(self.built_at_pass, 10)

    def next_build(self, at_constant: bool) -> tuple[Kind, float]:
        """`at_constant` says that all rows have the same scores, so all classes share a matrix."""
        self.kind = self.best_kind()
        self.rows = max(self._rows_for(self.kind), self.rows if self.is_fresh else 0)
        if at_constant and self.problem.k > 1 and not self.is_cheap():
            return Kind.SHARED, self._rows_for(Kind.SHARED)
        return self.kind, self.rows

    def note_build(self, objective: float) -> None:
        self.built_at_pass, self.built_at_objective = self.problem.passes, objective
        self.is_fresh = True


def problem_round(problem: Problem) -> float:
    return problem.rows.round_ns
