"""When to stop: the distance from the optimum, estimated from what each step promised, and whether
there is an optimum at all."""

from __future__ import annotations

import math

import numpy as np

from fastact._arrays import Array
from fastact._training.problem import Frame, Problem, probabilities
from fastact._training.rows import Block
from fastact._training.targets import has_both_classes

RATE_WINDOW = 6
LONG_RUN = 40
LONG_NEWTON_RUN = 35


class Promises:
    def __init__(self) -> None:
        self.values: list[float] = []
        self.since_build = 0

    def add(self, promise: float) -> None:
        self.values.append(max(promise, 0.0))
        self.since_build += 1

    def is_racing(self) -> bool:
        return self.since_build > 1 and self.values[-1] < self.values[-2] / 8

    def is_crawling(self, is_exact: bool) -> bool:
        """Newton's method ends soon and quadratically, unless confident rows' curvature is still
        fading. Then flat directions hold more than any step promises."""
        is_linear = is_exact and len(self.values) > 1 and self.values[-1] > self.values[-2] / 20
        return is_linear or len(self.values) > LONG_NEWTON_RUN

    def steps_to(self, allowed: float) -> float:
        """Roughly how many more steps until a promise is that small, at the latest rate."""
        window = min(self.since_build, 4)
        first, last = self.values[-window], self.values[-1]
        if window < 3 or not 0 < last < first:
            return math.inf
        return 2 + (window - 1) * max(math.log(last / allowed), 0) / math.log(first / last)

    def still_to_come(self) -> float:
        """The promises form a roughly geometric series, whose rate the latest ones show."""
        window = min(self.since_build, max(RATE_WINDOW, self.since_build // 3) + 1)
        recent = self.values[-window:]
        if window < 3:
            return 100 * max(recent)
        latest = max(recent[-1], recent[-2] / 2)
        rate: float = (latest / max(recent[0], recent[1], 1e-300)) ** (1 / (window - 1))
        # A long run goes in fits and starts, so its last stretch must be flat as well.
        stretch = max(0, len(self.values) - LONG_RUN) // 8
        return max(latest / max(1 - rate, 0.01), sum(self.values[len(self.values) - stretch :]))


def doubt(objective: float, objective_at_build: float, tol: float) -> float:
    """A factor for an estimate. An old preconditioner hides directions that have flattened since,
    the more so the further the objective has fallen."""
    fall = objective_at_build - objective
    return min(max(fall / ((30 * tol + 1e-12) * objective + 1e-300), 1.0), 100.0)


def _misfits(block: Block, frame: Frame, theta: Array) -> Array:
    """For each label, how many rows are not clearly on their own side."""
    is_off = np.abs(probabilities(block, frame, theta, "C") - block.y) > 0.25
    is_off |= (block.y != 0) & (block.y != 1)
    counts: Array = is_off[block.root_weights() > 0].sum(axis=0)
    return counts


def has_separable_label(problem: Problem, theta: Array) -> bool:
    """Among several labels, the others' loss hides that one's has no minimum."""
    if problem.l2 or problem.unit != "sigmoid" or problem.k == 1:
        return False
    varies = has_both_classes(problem.targets.means)
    return bool((varies & (problem.total(_misfits, problem.frame, theta) == 0)).any())


def is_separated(problem: Problem, objective: float) -> bool:
    """A total loss under that of one row on the boundary puts every row on its own side."""
    limit = min(math.log(2) * problem.targets.least_weight, 1e-6 * problem.targets.weight)
    return problem.l2 == 0 and problem.unit != "linear" and objective < limit
