"""L-BFGS on top of a preconditioner."""

from __future__ import annotations

from collections import deque

import numpy as np

from fastact._arrays import Array
from fastact._training._kernels import blend, dot
from fastact._training.curvature import Factors
from fastact._training.problem import Point

MEMORY = 20


class Lbfgs:
    def __init__(self, factors: Factors, start: Point) -> None:
        self.factors = factors
        # Each step, its change of gradient, that change preconditioned, and 1 / their curvature.
        self.pairs: deque[tuple[Array, Array, Array, float]] = deque(maxlen=MEMORY)
        self.point, self.solved = start, factors.solve(start.gradient)
        self.size = 1.0

    def record(self, point: Point) -> None:
        solved = self.factors.solve(point.gradient)
        step, change = point.theta - self.point.theta, point.gradient - self.point.gradient
        solved_change = solved - self.solved
        curvature, length = dot(step, change), dot(change, solved_change)
        if curvature > 0 and length > 0:
            self.pairs.append((step, change, solved_change, 1 / curvature))
            self.size = curvature / length
        self.point, self.solved = point, solved

    def direction(self) -> Array:
        """The two-loop recursion. The preconditioner is linear, so it needs no further solve."""
        residual, result = np.negative(self.point.gradient), np.negative(self.solved)
        shares = []
        for step, change, solved_change, inverse in reversed(self.pairs):
            share = inverse * dot(step, residual)
            blend(residual, -share, change, 1, residual)
            blend(result, -share, solved_change, 1, result)
            shares.append(share)
        result *= self.size
        for step, change, _, inverse in self.pairs:
            blend(result, shares.pop() - inverse * dot(change, result), step, 1, result)
        return result
