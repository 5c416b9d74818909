"""A starting point for wide sparse problems, from dual coordinate ascent.

There each of the solver's steps costs many passes over a large theta, while a sweep over the rows
touches only what they hold. The solver then confirms the result, or carries on from it.
"""

from __future__ import annotations

import numpy as np

from fastact._arrays import Array
from fastact._sparse import Csr
from fastact._training import _kernels
from fastact._training.problem import Problem
from fastact._training.rows import LocalRows

MOST_SWEEPS = 500
MOST_ERRORS = 1 << 26
# A row moves its own scores by weight · ‖x‖² / l2. Past this, sweeps make little headway.
MOST_REACH = 1e4
# The bias is a penalised column of this share of a row's squared norm. Its penalty is moved to
# centre on its latest value after each sweep, so that in the end it has none.
BIAS_SHARE = 0.2
PRODUCTS_PER_CALL = 1 << 28  # keeps Ctrl-C prompt


def swept_start(problem: Problem, constant: Array, tol: float) -> Array | None:
    """An uncentred theta near the optimum, or None if sweeps do not suit the problem."""
    m, n, k, l2 = problem.m, problem.n, problem.k, problem.l2
    is_theta_bound = 4 * n * k > problem.columns.entries and m * k <= max(MOST_ERRORS, 4 * n * k)
    if not (isinstance(problem.rows, LocalRows) and is_theta_bound):
        return None
    X, y, weights = problem.rows.block[:3]
    norm = problem.spread.sum() + _kernels.dot(problem.frame.center, problem.frame.center)
    if not (
        isinstance(X, Csr)
        and 1e-12 < norm < 1e12
        and norm * problem.targets.weight / m < MOST_REACH * l2
    ):
        return None
    lines = _kernels.aligned_lines(n + 1, k, np.float32)
    errors = _kernels.aligned_lines(m, k, np.float32)
    lines[n, :k] = anchor = constant[:, -1]
    norms, bias_norm = X.squared_norms(), BIAS_SHARE * norm * problem.fit_intercept
    order = np.arange(m, dtype=np.int64) if weights is None else np.flatnonzero(weights)
    step = max(1, PRODUCTS_PER_CALL * m // ((len(X.data) + m) * max(k, 16)))
    random, gaps = np.random.default_rng(0), []
    for _ in range(MOST_SWEEPS):
        random.shuffle(order)
        totals = np.zeros(2)
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            _kernels.sweep(
                X, y, weights, norms, bias_norm, l2, problem.unit, k, rows, lines, errors, totals
            )
        gap, loss = totals
        gaps.append(gap)
        if not gap > 2 * max(tol, 1e-9) * loss or (len(gaps) > 20 and gap > gaps[-20] / 2):
            break
        anchor, lines[n, :k] = lines[n, :k].copy(), 2 * lines[n, :k] - anchor
    return lines[:, :k].T if gaps[-1] < gaps[0] else None
