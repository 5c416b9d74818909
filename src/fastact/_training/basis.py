"""Nearly dependent columns, whose differences a Gram matrix would lose in its rounding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastact._arrays import Array
from fastact._objective import linear
from fastact._training.problem import Problem
from fastact._training.rows import Block, dense, over_parts

# A Gram matrix resolves directions down to about this share of the longest.
LEAST_RESOLVED = 1e-5


class _Triangle:
    """The R of a QR factorisation. Adding two gives that of both sets of rows."""

    def __init__(self, rows: Array) -> None:
        self.r = np.linalg.qr(rows, mode="r") if len(rows) else rows

    def __add__(self, other: _Triangle) -> _Triangle:
        return _Triangle(np.vstack([self.r, other.r]))


def _part_triangle(
    block: Block, center: Array, scale: Array, ones: bool, offset: Array | None
) -> _Triangle:
    columns = [(dense(block.X) - center) * scale, np.full((len(block.y), 1), ones)]
    columns += [] if offset is None else [block.y - offset]
    return _Triangle(np.hstack(columns) * block.root_weights()[:, None])


def triangle(problem: Problem, offset: Array | None = None) -> Array:
    """Few rows with the same products as the scaled columns, the bias's, and y − offset if that is
    given. The last n are the penalty's."""
    n, placing = problem.n, (problem.frame.center, problem.scale, problem.fit_intercept)
    r = problem.rows.total(over_parts, n + problem.k, _part_triangle, *placing, offset).r
    return np.vstack([r, np.eye(n, r.shape[1]) * (np.sqrt(problem.l2) * problem.scale)[:, None]])


def dependence_cutoff(problem: Problem) -> float:
    """What is left of a dependent column is X's rounding, which an offset enlarges."""
    reach = np.abs(problem.frame.center * problem.scale).max(initial=0)
    noise = max(4 * np.sqrt(problem.n + 1) + np.log2(problem.m), min(reach, 1e6))
    return float(np.finfo(float).eps * noise)


class Basis(NamedTuple):
    """Combinations of the centred columns and the bias's, orthogonal in data and penalty alike."""

    vectors: Array  # one in each row
    penalty: Array

    def coordinates(self, block: Block, center: Array) -> Array:
        """Of each row. The last vector is the bias's own, and is left out."""
        return linear(self.vectors[:-1], np.subtract(dense(block.X), center, dtype=np.float64))


def find_basis(problem: Problem) -> Basis | None:
    """None if the columns themselves will do: each is either well apart or wholly dependent."""
    n, r = problem.n, triangle(problem)
    ones = r[:, n]
    means = ones @ r[:, :n] / (ones @ ones or 1)
    columns = r[:, :n] - np.outer(ones, means)
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    _, lengths, directions = np.linalg.svd(columns / norms, full_matrices=False)
    lengths = lengths[lengths > dependence_cutoff(problem) * lengths.max(initial=0)]
    if not len(lengths) or lengths[-1] > LEAST_RESOLVED * lengths[0]:
        return None
    scaled = directions[: len(lengths)] / norms / lengths[:, None] * np.sqrt(problem.targets.weight)
    turn, roots, _ = np.linalg.svd(scaled * problem.scale, full_matrices=False)
    scaled = turn.T @ scaled if problem.l2 else scaled
    vectors, penalty = np.zeros((n + 1, n + 1)), np.zeros(n + 1)
    vectors[: len(roots)] = np.column_stack([scaled * problem.scale, -scaled @ means])
    vectors[n, n], penalty[: len(roots)] = problem.fit_intercept, problem.l2 * roots**2
    return Basis(vectors, penalty)
