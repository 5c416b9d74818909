"""Problems with fewer rows than columns.

The penalty keeps W among the combinations of the rows, so the rows' products with each other, an
m × m matrix, hold the whole problem.
"""

from __future__ import annotations

import numpy as np

from fastact._arrays import Array
from fastact._sparse import Csr
from fastact._training import _kernels
from fastact._training.curvature import gram
from fastact._training.problem import Problem, combine_rows
from fastact._training.rows import Block, LocalRows

MOST_ROWS = 8192


class RowSpace:
    def __init__(
        self, problem: Problem, block: Block, row_scale: Array, solves_ridge: bool, dtype: type
    ) -> None:
        """Factor the products of the centred and scaled rows, plus l2 if it `solves_ridge`."""
        self.problem, self.block, self.row_scale = problem, block, row_scale
        m, n = problem.m, problem.n
        flipped = block.X.transposed() if isinstance(block.X, Csr) else block.X.T
        columns, ones = np.arange(n, dtype=np.int64), np.ones((n, 1))
        stack = gram(flipped, np.zeros(m), row_scale, columns, ones, dtype, problem.frame.center)
        self.factors = stack[:, :m]
        products = stack[0, :m, :m]
        diagonal = np.einsum("ii->i", products)
        if solves_ridge and problem.fit_intercept:
            # Centring leaves a null vector, which centred targets do not touch.
            along = (row_scale * np.sqrt(diagonal.mean() / problem.targets.weight)).astype(dtype)
            products += along[:, None] * along
        diagonal *= 1 + 1e-14
        diagonal += problem.l2 * solves_ridge
        self.least_pivot = _kernels.cholesky(self.factors, 1e-15)

    def coordinates(self) -> Array:
        """Each row in an orthonormal basis of the space that the rows span."""
        upper = np.triu(self.factors[0, :, : self.problem.m])
        diagonal = np.einsum("ii->i", upper)
        np.reciprocal(diagonal, out=diagonal, where=diagonal > 0)
        return np.ascontiguousarray(upper.T)

    def shares(self, scores: Array) -> Array:
        """Solve with the products, for each row of `scores`."""
        solved = np.array(scores, order="C")
        _kernels.solve(self.factors, solved)
        return solved

    def combined(self, shares: Array) -> Array:
        """Each row of W, from its shares of the rows of X."""
        return combine_rows(self.block.X, (shares * self.row_scale).T, self.problem.frame)


def wide_block(problem: Problem) -> Block | None:
    """The rows, if they are in this process and few enough for a RowSpace."""
    m, n = problem.m, problem.n
    is_wide = m < n and m <= MOST_ROWS and problem.can_afford(m * m * n)
    return problem.rows.block if is_wide and isinstance(problem.rows, LocalRows) else None
