"""Preconditioners made of Gram matrices, and what each costs.

They work on centred and scaled columns, and weight each row by its curvature p(1 − p). Rows of low
curvature are sampled, in proportion to it, and weighted up to keep the sums unbiased.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from fastact._arrays import Array
from fastact._features import Features
from fastact._training import _kernels
from fastact._training.basis import Basis
from fastact._training.problem import Frame, Problem, probabilities
from fastact._training.rows import Block, over_parts


class Kind(IntEnum):
    """From the cheapest to the strongest."""

    DIAGONAL = 0  # with conjugate gradients: see newton_cg
    SHARED = 1  # one Gram matrix for all classes
    PER_CLASS = 2  # the Hessian's diagonal blocks: all of it, for the sigmoid unit
    FULL = 3


# A pivot under this share of its diagonal entry has too few digits left.
LEAST_FLOAT32_PIVOT = 1e-4
LEAST_FLOAT64_PIVOT = 1e-10
DAMPING: dict[type, float] = {np.float32: 1e-6, np.float64: 1e-13}


def stack_shape(kind: Kind, k: int, n: int) -> tuple[int, int]:
    """How many matrices, and of what size."""
    return (k if kind == Kind.PER_CLASS else 1), (n + 1) * (k if kind == Kind.FULL else 1)


def gram(
    X: Features,
    center: Array,
    scale: Array,
    rows: Array,
    factors: Array,
    dtype: type,
    row_centers: Array | None = None,
) -> Array:
    """A stack of one Gram matrix. Many rows are summed in slabs, for the threads to share."""
    size = (len(center) + 1) * factors.shape[1]
    affordable = min(
        len(rows) // (4 * size + 128), len(rows) * size**2 >> 21, (1 << 22) // size**2, 8
    )
    slabs = 1 << max(affordable.bit_length() - 1, 0)
    stack = _kernels.square_stack(slabs, size, dtype)
    groups = np.arange(slabs + 1, dtype=np.int64) * len(rows) // slabs
    _kernels.add_grams(stack, X, center, scale, rows, groups, factors, row_centers)
    total: Array = stack if slabs == 1 else stack.sum(axis=0, keepdims=True)
    return total


def _sample(importance: Array, count: float, seed: int) -> tuple[Array, Array]:
    """From each line, draw at most about `count` entries in proportion to their importance.

    Return their flat indices, and one over their chances.
    """
    m = importance.shape[1]
    if not count < np.inf:
        chosen = np.flatnonzero(importance)
        return chosen, np.ones(len(chosen))
    certain = importance.sum(axis=1) / count
    draws = np.random.default_rng(seed).random(m, importance.dtype.type)
    chosen = np.flatnonzero(importance > certain[:, None] * draws)
    return chosen, np.maximum(certain[chosen // m] / importance.ravel()[chosen], 1)


def curvature_sums(
    block: Block,
    frame: Frame,
    theta: Array,
    axes: Array | Basis,
    kind: Kind,
    share: float,
    softening: float,
    dtype: type,
) -> tuple[Array, Array]:
    """A part's stack of matrices, from `share` of its rows, and each class's total curvature.

    `axes` is each column's scale, or a basis to use in place of the columns.
    """
    m, n = block.X.shape
    X: Features
    if isinstance(axes, Basis):
        X, center, scale = axes.coordinates(block, frame.center), np.zeros(n), np.ones(n)
    else:
        X, center, scale = block.X, frame.center, axes
    if frame.unit == "linear":
        p = by_class = np.ones((frame.k, m))
    else:
        p = probabilities(block, frame, theta, "F").T
        if softening:
            p *= 1 - softening
            p += softening / (frame.k if frame.unit == "softmax" else 2)
        by_class = 1 - p
        by_class *= p
    if block.weights is not None:
        by_class *= block.weights
    totals = by_class.sum(axis=1).astype(np.float64)
    if kind == Kind.PER_CLASS and frame.k > 1:
        chosen, boost = _sample(by_class, share * m, block.first_row)
        factors = np.sqrt(by_class.ravel()[chosen] * boost, dtype=np.float64)[:, None]
        groups = np.searchsorted(chosen, np.arange(frame.k + 1) * m)
        stack = _kernels.square_stack(frame.k, len(scale) + 1, dtype)
        _kernels.add_grams(stack, X, center, scale, chosen % max(m, 1), groups, factors)
        return stack, totals

    # Each class counts alike, so that a rare one is not lost from the sample.
    relative = (1 / np.maximum(totals, 1e-30)).astype(by_class.dtype)
    importance = np.einsum("c,ci->i", relative, by_class)
    rows, boost = _sample(importance[None], share * m, block.first_row)
    if kind == Kind.FULL:
        weights = boost if block.weights is None else boost * block.weights[rows]
        factors = p.T[rows] * np.sqrt(weights, dtype=np.float64)[:, None]
    else:
        factors = np.sqrt(by_class.sum(axis=0)[rows] * boost / frame.k, dtype=np.float64)[:, None]
    return gram(X, center, scale, rows, np.ascontiguousarray(factors), dtype), totals


def _complete_hessian(stack: Array, k: int) -> None:
    """From the sum of (p pᵀ) ⊗ (x xᵀ). Each block row sums to 0, so no diagonal block cancels."""
    size = stack.shape[1]
    blocks = stack[0, :, :size].reshape(k, size // k, k, size // k).transpose(0, 2, 1, 3)
    above = blocks * np.triu(np.ones((k, k), stack.dtype), 1)[:, :, None, None]
    np.negative(above, out=blocks)
    blocks[np.arange(k), np.arange(k)] = above.sum(axis=0) + above.sum(axis=1)
    # Give the redundant direction a curvature. No gradient has a part along it.
    diagonals = np.einsum("abjj->abj", blocks)
    diagonals += np.sort(np.einsum("aaj->aj", diagonals), axis=0)[k // 2] / k


class Factors:
    """The inverse of a stack of scaled Gram matrices plus the penalty."""

    def __init__(
        self,
        problem: Problem,
        stack: Array,
        least_diagonal: float,
        damping: float,
        basis: Basis | None = None,
    ) -> None:
        count, size, _ = stack.shape
        copies = size // (problem.n + 1)
        self.stack, self.scale = stack, np.append(problem.scale, problem.fit_intercept)
        if not problem.fit_intercept:
            stack[:, problem.n :: problem.n + 1] = stack[:, :, problem.n :: problem.n + 1] = 0
        self.basis = basis
        penalty = problem.l2 * self.scale**2 if basis is None else basis.penalty
        penalty[-1] = 0
        diagonal = stack.reshape(count, -1)[:, :: stack.shape[2] + 1]
        diagonal[:] = np.maximum(diagonal, least_diagonal) * (1 + damping) + np.tile(
            penalty, copies
        )
        self.least_pivot = _kernels.cholesky(stack, damping / 8)
        self.class_scale: Array | float = 1.0

    def solve(self, gradient: Array) -> Array:
        result = np.empty_like(gradient)
        if self.basis is None:
            scaled = np.multiply(gradient, self.scale, order="C")
            _kernels.solve(self.stack, scaled.reshape(-1, self.stack.shape[1]))
            np.multiply(scaled, self.scale, out=result)
        else:
            scaled = np.einsum("cj,ij->ci", gradient, self.basis.vectors, order="C")
            _kernels.solve(self.stack, scaled.reshape(-1, self.stack.shape[1]))
            np.einsum("ci,ij->cj", scaled, self.basis.vectors, out=result)
        result *= self.class_scale
        return result


def build_factors(
    problem: Problem,
    theta: Array,
    kind: Kind,
    rows: float,
    softening: float,
    dtype: type,
    basis: Basis | None,
) -> Factors:
    """Approximate the Hessian at theta, with about `rows` rows in each matrix."""
    share = rows / problem.m
    axes, width = (problem.scale, problem.k) if basis is None else (basis, problem.k + problem.n)
    stack, totals = problem.total(
        over_parts, width, curvature_sums, problem.frame, theta, axes, kind, share, softening, dtype
    )
    if kind == Kind.FULL:
        _complete_hessian(stack, problem.k)
    factors = Factors(problem, stack, 1e-14 * totals.max() + 1e-30, DAMPING[dtype], basis)
    if kind == Kind.SHARED:
        factors.class_scale = (totals.mean() / np.maximum(totals, 0.02 * totals.mean() + 1e-300))[
            :, None
        ]
    return factors
