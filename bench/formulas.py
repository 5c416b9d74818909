"""What a careful NumPy user would write: stable forms, in place wherever possible."""

from typing import Any

import numpy as np

Array = np.ndarray


def relu(x: Array, out: Any = None) -> Array:
    return np.maximum(x, 0, out=out)


def hard_tanh(x: Array, out: Any = None) -> Array:
    return x.clip(-1, 1, out=out)


tanh = np.tanh


def sigmoid(x: Array, out: Any = None) -> Array:
    t = np.negative(x, out=out)
    np.exp(t, out=t)
    t += 1
    return np.reciprocal(t, out=t)


def _log1p_tail(x: Array, out: Any) -> Array:
    t = np.abs(x, out=out)
    return np.log1p(np.exp(np.negative(t, out=t), out=t), out=t)


def softplus(x: Array, out: Any = None) -> Array:
    t = _log1p_tail(x, out)
    return np.add(np.maximum(x, 0), t, out=t)


def log_sigmoid(x: Array, out: Any = None) -> Array:
    t = _log1p_tail(x, out)
    return np.subtract(np.minimum(x, 0), t, out=t)


def softmax(x: Array, axis: Any = -1, out: Any = None) -> Array:
    t = np.subtract(x, x.max(axis, keepdims=True), out=out)
    np.exp(t, out=t)
    t /= t.sum(axis, keepdims=True)
    return t


def log_softmax(x: Array, axis: Any = -1, out: Any = None) -> Array:
    t = np.subtract(x, x.max(axis, keepdims=True), out=out)
    t -= np.log(np.exp(t).sum(axis, keepdims=True))
    return t


def logsumexp(x: Array, axis: Any = -1, out: Any = None) -> Array:
    top = x.max(axis, keepdims=True)
    t = x - top
    return np.add(np.log(np.exp(t, out=t).sum(axis)), top.squeeze(axis), out=out)


def cross_entropy(z: Array, y: Array) -> tuple[Array, Array]:
    t = z - z.max(1, keepdims=True)
    chosen = (np.arange(len(y)), y)
    target = t[chosen] if y.ndim == 1 else np.einsum("ij,ij->i", t, y)
    total = np.exp(t, out=t).sum(1)
    t /= total[:, None]
    if y.ndim == 1:
        t[chosen] -= 1
    else:
        t -= y
    return np.log(total) - target, t


def binary_cross_entropy(z: Array, y: Array) -> tuple[Array, Array]:
    losses, slope = softplus(z), sigmoid(z)
    losses -= y * z
    slope -= y
    return losses, slope


def squared_error(z: Array, y: Array) -> tuple[Array, Array]:
    slope = z - y
    losses = np.square(slope)
    losses *= 0.5
    return losses, slope


def linear(X: Any, weights: Array, bias: Array) -> Array:
    z = X @ weights
    z += bias
    return z


def predict_proba(X: Any, weights: Array, bias: Array) -> Array:
    z = linear(X, weights, bias)
    return softmax(z, out=z)
