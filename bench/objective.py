"""The training objective and its optimum in float64, with no help from fastact."""

import numpy as np
from scipy import optimize, sparse, special

from .problems import Problem

WIDEST_WHITENED = 2000


def _loss_and_slope(problem: Problem, z: np.ndarray) -> tuple[float, np.ndarray]:
    if problem.unit == "softmax":
        log_p = special.log_softmax(z, axis=1)
        target = np.eye(z.shape[1])[problem.y]
        return -(target * log_p).sum(), np.exp(log_p) - target
    y = problem.y.reshape(z.shape)
    if problem.unit == "sigmoid":
        return np.logaddexp(0, (1 - 2 * y) * z).sum(), special.expit(z) - y
    return np.square(z - y).sum() / 2, z - y


def objective(problem: Problem, theta: np.ndarray) -> float:
    """(J + l2/2 · ‖W‖²) / rows."""
    W, bias = theta[:, :-1].astype(np.float64), theta[:, -1]
    loss, _ = _loss_and_slope(problem, problem.X @ W.T + bias)
    return float(loss + problem.l2 / 2 * np.square(W).sum()) / len(problem.y)


def optimum(problem: Problem) -> float:
    """The objective where L-BFGS, on whitened columns, can lower it no further."""
    X = problem.X.astype(np.float64)
    m, n = X.shape
    k = problem.y.max() + 1 if problem.unit == "softmax" else problem.y.size // m
    penalty = np.full(n, float(problem.l2))
    if not sparse.issparse(X) and n <= WIDEST_WHITENED:
        X -= X.mean(0)
        _, singular, directions = np.linalg.svd(X, full_matrices=False)
        curvature = singular**2 / 20 + problem.l2
        X = X @ (directions.T / np.sqrt(curvature))
        n, penalty = len(curvature), problem.l2 / curvature
    bias_scale = m**-0.5

    def value_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        W, bias = flat[:-k].reshape(k, n), flat[-k:]
        loss, slope = _loss_and_slope(problem, X @ W.T + bias * bias_scale)
        gradient = np.append(slope.T @ X + penalty * W, slope.sum(0) * bias_scale)
        return loss + (penalty * W * W).sum() / 2, gradient

    limits = {"ftol": 1e-14, "gtol": 0, "maxiter": 10_000}
    start = np.zeros(k * (n + 1))
    found = optimize.minimize(
        value_and_gradient, start, jac=True, method="L-BFGS-B", options=limits
    )
    return float(found.fun) / m
