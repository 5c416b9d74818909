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
QUICK_NS = 5e5  # a build under this is repeated at every step
STACK_BYTES = 1 << 29
LONGEST_BUILD_NS = 6e10
ROWS_PER_COLUMN = {Kind.SHARED: 4, Kind.PER_CLASS: 5, Kind.FULL: 12}
STRONGEST = {"softmax": Kind.FULL, "sigmoid": Kind.PER_CLASS, "linear": Kind.SHARED}
FIRST_BUDGET = 30  # passes' worth of time that the first build may take
STALE = 0.05  # the relative fall in the objective that makes a rebuild worthwhile
PATIENCE = 0.5  # the share of a build's cost that passes must first use
GROWTH = 0.15  # the share of the passes so far that one sample of rows may cost
CONFIRMATION = 0.25  # and that an exact build at the end may cost
SHORT_STEP = 0.2
FIRST_CAUTION = 0.02
CLOSE = 3e-3


class Schedule:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        m, k, columns = problem.m, problem.k, problem.columns
        self.dtype: type = np.float32  # of the matrices
        product_ns = FLOAT32_PRODUCT_NS * np.dtype(problem.frame.dtype).itemsize / 4
        self.pass_ns: float = (
            problem.rows.round_ns + (m * (k + 4) + k * problem.n) * product_ns * 40
        )
        if columns.is_sparse:
            self.pass_ns += columns.entries * (2 + 12 * k * product_ns) + 3 * k * problem.n
        else:
            self.pass_ns += 2 * columns.entries * max(k, 8) * product_ns
        self.strongest = STRONGEST[problem.unit]
        if self.is_quick():
            self.dtype = np.float64
        self.kind, self.rows, self.least_rows, self.cost = Kind.DIAGONAL, 0.0, 0.0, 0.0
        self.built_at_pass, self.built_at_objective = 0, np.inf
        self.is_fresh = self.has_overshot = False
        self.at_constant = False  # all rows have the same scores, so all classes share a matrix
        self.caution = self.softening = 0.0
        self.steps_left = np.inf  # with the present preconditioner, estimated

    def _row_ns(self, kind: Kind) -> float:
        count, size = stack_shape(kind, self.problem.k, self.problem.n)
        product_ns = FLOAT32_PRODUCT_NS * (1 if self.dtype is np.float32 else 2)
        return count * (size * (size + 64) / 2 * product_ns + 20)

    def _build_ns(self, kind: Kind, rows: float) -> float:
        count, size = stack_shape(kind, self.problem.k, self.problem.n)
        entries_ns = count * size * size * (1 if self.problem.rows.is_local else 20)
        entries_ns += 4 * size * size * (kind == Kind.FULL)  # to complete the Hessian
        return (
            BUILD_OVERHEAD_NS
            + self.pass_ns
            + self._row_ns(kind) * (min(rows, self.problem.m) + size / 2)
            + entries_ns
        )

    def _rows_for(self, kind: Kind) -> float:
        _, size = stack_shape(kind, self.problem.k, self.problem.n)
        budget = (GROWTH * self.problem.passes + 1) * self.pass_ns + 2 * BUILD_OVERHEAD_NS
        affordable = budget / self._row_ns(kind)
        if affordable > 0.7 * self.problem.m:
            return np.inf
        return max(ROWS_PER_COLUMN[kind] * size, affordable, self.least_rows)

    def is_quick(self) -> bool:
        """Whether exact Newton steps cost next to nothing."""
        return self._build_ns(self.strongest, self.problem.m) < QUICK_NS

    def best_kind(self) -> Kind:
        problem = self.problem
        # A fit that is still going after hundreds of passes would need very many more.
        passes = FIRST_BUDGET + problem.passes / 2 + (problem.passes / 10) ** 2
        passes = min(passes, self.steps_left + problem.passes / 4)
        for kind in (Kind.FULL, Kind.PER_CLASS, Kind.SHARED):
            if kind <= self.kind:
                break
            count, size = stack_shape(kind, problem.k, problem.n)
            solves_ns = 2 * problem.k * (problem.n + 1) * size
            cost = self._build_ns(kind, self._rows_for(kind)) + solves_ns
            fits = count * size * size * 4 <= max(STACK_BYTES, problem.columns.entries / 2)
            if (
                kind <= self.strongest
                and fits
                and cost <= min(passes * self.pass_ns, LONGEST_BUILD_NS)
            ):
                return kind
        return self.kind

    def use_every_row(self) -> None:
        """A sample that goes by curvature alone would miss the outliers."""
        self.least_rows = np.inf
        self.widen()
        self.stop_softening()

    def _is_complete(self) -> bool:
        return self.kind == self.strongest and self.rows == np.inf

    def is_exact(self) -> bool:
        return self.is_fresh and self._is_complete()

    def is_worth_confirming(self) -> bool:
        """Whether an exact Newton step is cheap beside the fit so far, and not at hand."""
        is_cheap = self.cost < CONFIRMATION * self.problem.passes * self.pass_ns
        return self._is_complete() and is_cheap and not self.is_fresh

    def is_due(self, objective: float) -> bool:
        if self.kind == Kind.DIAGONAL:
            return self.best_kind() != Kind.DIAGONAL
        since = self.problem.passes - self.built_at_pass
        if self.is_fresh or self.cost < QUICK_NS or self.has_overshot:
            return not self.is_fresh
        if self.steps_left * self.pass_ns < 2 * self.cost and since < 20:
            return False
        if since * self.pass_ns < PATIENCE * self.cost and self.built_at_pass > 4:
            return False
        if objective < self.built_at_objective * (1 - STALE):
            return since >= 2
        return since >= max(min(self.built_at_pass, 100), 10)

    def note_start(self, at_constant: bool) -> None:
        self.at_constant = at_constant

    def stop_softening(self) -> None:
        self.caution = 0.0

    def widen(self) -> None:
        self.dtype = np.float64

    def note_step(self, step: float, distance: float, steps_left: float) -> None:
        """A short step shows curvature that the preconditioner missed: rows left out of its sample,
        or rows that were far from the boundary and came near."""
        if step < SHORT_STEP and self.kind != Kind.DIAGONAL:
            self.caution = min(max(self.caution * 4, FIRST_CAUTION), 1.0)
            if self.is_fresh and step < 0.05 and self.rows < 100 * self.problem.m:
                self.least_rows, self.has_overshot = 4 * self.rows, True
        if distance < CLOSE:  # softening hides the flat directions that the last digits lie along
            self.stop_softening()
        self.is_fresh = self.at_constant = False
        self.steps_left = np.inf if self.kind == Kind.DIAGONAL else steps_left

    def next_build(self, objective: float) -> tuple[Kind, float, float]:
        """The kind, its rows, and the share of an even distribution to mix into the predictions."""
        self.kind = self.best_kind()
        self.rows = self._rows_for(self.kind)
        self.cost = self._build_ns(self.kind, self.rows)
        if self.at_constant and self.problem.k > 1 and self.cost > QUICK_NS:
            self.softening = 0.0
            return Kind.SHARED, self._rows_for(Kind.SHARED), 0.0
        outputs = self.problem.k if self.problem.unit == "sigmoid" else 1
        self.softening = self.caution * min(objective / self.problem.targets.weight / outputs, 0.5)
        return self.kind, self.rows, self.softening

    def note_build(self, objective: float) -> None:
        self.built_at_pass, self.built_at_objective = self.problem.passes, objective
        self.is_fresh, self.has_overshot, self.steps_left = True, False, np.inf
        self.caution *= 0.3
