"""The public activations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastact._rows import (
    LOG_SOFTMAX,
    LOG_SOFTMAX_BACKWARD,
    LOGSUMEXP,
    SOFTMAX,
    SOFTMAX_BACKWARD,
    row_function,
)
from fastact._ufuncs import activation_ufuncs

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastact._arrays import Array

    Axis = int | tuple[int, ...] | None

relu, relu_backward = activation_ufuncs("relu", "max(x, 0)")
hard_tanh, hard_tanh_backward = activation_ufuncs("hard_tanh", "x clipped to [-1, 1]")
tanh, tanh_backward = activation_ufuncs("tanh", "the hyperbolic tangent of x")
sigmoid, sigmoid_backward = activation_ufuncs("sigmoid", "1 / (1 + exp(-x))")
softplus, softplus_backward = activation_ufuncs("softplus", "log(1 + exp(x))")
log_sigmoid, log_sigmoid_backward = activation_ufuncs("log_sigmoid", "-log(1 + exp(-x))")


def softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """Return exp(x / temperature), scaled to sum to 1 over `axis`.

    Entries that are False in `where`, or masked, take no part and get 0.
    """
    return row_function(SOFTMAX, x, None, axis, where, temperature, False, out)


def log_softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """Return the logarithm of `softmax`, accurate for the largest entry too.

    Entries that are False in `where`, or masked, take no part and get -inf.
    """
    return row_function(LOG_SOFTMAX, x, None, axis, where, temperature, False, out)


def logsumexp(
    x: ArrayLike,
    axis: Axis = None,
    *,
    where: ArrayLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Any:
    """Return log(sum(exp(x))) over `axis`, without overflow. That of no entries is -inf."""
    return row_function(LOGSUMEXP, x, None, axis, where, 1.0, keepdims, out)


def softmax_backward(
    p: ArrayLike, dy: ArrayLike, axis: Axis = -1, *, out: Array | None = None
) -> Array:
    """Return the gradient at softmax's input, from its output `p` and the gradient `dy` there."""
    return row_function(SOFTMAX_BACKWARD, p, dy, axis, None, 1.0, False, out)


def log_softmax_backward(
    logp: ArrayLike, dy: ArrayLike, axis: Axis = -1, *, out: Array | None = None
) -> Array:
    """Return the gradient at log_softmax's input, from its output and the gradient `dy` there."""
    return row_function(LOG_SOFTMAX_BACKWARD, logp, dy, axis, None, 1.0, False, out)
