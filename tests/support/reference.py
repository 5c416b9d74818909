"""The library's functions in long double, written for clarity and nothing else."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

quiet = np.errstate(all="ignore")


def wide(x):
    return np.asarray(x, np.longdouble)


def _sigmoid(x):
    decay = np.exp(-np.abs(x))
    return np.where(x < 0, decay, 1) / (1 + decay)


def _softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


_VALUES = {
    "relu": lambda x: np.maximum(x, 0),
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "softplus": _softplus,
    "log_sigmoid": lambda x: -_softplus(-x),
}
_SLOPES = {
    "relu": lambda x: np.heaviside(x, 0),
    "hard_tanh": lambda x: np.heaviside(1 - np.abs(x), 0),
    "tanh": lambda x: np.cosh(x) ** -2,
    "sigmoid": lambda x: np.cosh(x / 2) ** -2 / 4,
    "softplus": _sigmoid,
    "log_sigmoid": lambda x: _sigmoid(-x),
}
ACTIVATIONS = list(_VALUES)


@quiet
def activation(name, x):
    return _VALUES[name](wide(x))


@quiet
def activation_backward(name, x, dy):
    return wide(dy) * _SLOPES[name](wide(x))


def total(terms, axis):
    """Sum with kept dimensions. NumPy sums pairwise only along contiguous memory."""
    axes = normalize_axis_tuple(range(terms.ndim) if axis is None else axis, terms.ndim)
    last = tuple(range(terms.ndim - len(axes), terms.ndim))
    return np.expand_dims(np.moveaxis(terms, axes, last).copy().sum(last), axes)


def _split(x, axis, where, temperature=1):
    """Return the maximum, the entries less it, and the sum of all their exponentials but one."""
    x = np.where(where, wide(x), -np.inf)
    top = x.max(axis, keepdims=True, initial=-np.inf)
    at_top = where & (x == top)
    ties = at_top.sum(axis, keepdims=True)
    shifted = np.where(at_top, 0, x - top) / wide(temperature)
    rest = total(np.where(where & ~at_top, np.exp(shifted), 0), axis) + np.maximum(ties - 1, 0)
    return top, np.where(np.isinf(top) & (ties > 1), np.nan, shifted), rest


@quiet
def softmax(x, axis=-1, where=True, temperature=1):
    _, shifted, rest = _split(x, axis, where, temperature)
    return np.where(where, np.exp(shifted) / (1 + rest), 0)


@quiet
def log_softmax(x, axis=-1, where=True, temperature=1):
    _, shifted, rest = _split(x, axis, where, temperature)
    return np.where(where, shifted - np.log1p(rest), -np.inf)


@quiet
def logsumexp(x, axis=None, where=True):
    top, _, rest = _split(x, axis, where)
    return np.squeeze(top + np.log1p(rest), axis)


@quiet
def cross_entropy(logits, y, label_smoothing=0):
    logp = log_softmax(logits)
    classes = logp.shape[-1]
    target = wide(y if np.ndim(y) == logp.ndim else np.expand_dims(y, -1) == np.arange(classes))
    target = (1 - wide(label_smoothing)) * target + wide(label_smoothing) / classes
    losses = -np.where(target == 0, 0, target * logp).sum(-1)
    return losses, np.where(target == 1, np.expm1(logp), np.exp(logp) - target)


@quiet
def binary_cross_entropy(z, y):
    z, y = wide(z), wide(y)
    losses = np.where(y == 0, 0, y * _softplus(-z)) + np.where(y == 1, 0, (1 - y) * _softplus(z))
    return losses, (1 - y) * _sigmoid(z) - y * _sigmoid(-z)


@quiet
def squared_error(z, y):
    residual = wide(z) - wide(y)
    return residual**2 / 2, residual


def with_ones(X):
    return np.column_stack([wide(X), np.ones(len(X))])


@quiet
def linear(theta, X):
    return with_ones(X) @ wide(theta).T


@quiet
def loss_and_grad(theta, X, y, unit="softmax", sample_weight=None, l2=0):
    scores = linear(theta, X)
    if unit == "softmax":
        losses, slopes = cross_entropy(scores, y)
    else:
        loss = binary_cross_entropy if unit == "sigmoid" else squared_error
        losses, slopes = loss(scores, np.reshape(y, scores.shape))
        losses = losses.sum(1)
    weights = wide(np.ones(len(X)) if sample_weight is None else sample_weight)
    penalised = wide(theta).copy()
    penalised[:, -1] = 0
    return (
        weights @ losses + l2 / 2 * (penalised**2).sum(),
        (weights * slopes.T) @ with_ones(X) + l2 * penalised,
    )
