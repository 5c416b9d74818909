"""Fast and accurate activations, losses and softmax regression on the CPU."""

import os

from fastact import _threadpoolctl
from fastact._activations import (
    hard_tanh,
    hard_tanh_backward,
    log_sigmoid,
    log_sigmoid_backward,
    log_softmax,
    log_softmax_backward,
    logsumexp,
    relu,
    relu_backward,
    sigmoid,
    sigmoid_backward,
    softmax,
    softmax_backward,
    softplus,
    softplus_backward,
    tanh,
    tanh_backward,
)
from fastact._losses import binary_cross_entropy, cross_entropy, squared_error
from fastact._model import Model, load
from fastact._objective import linear, loss_and_grad
from fastact._report import ConvergenceWarning
from fastact._runtime import backend, get_num_threads, set_num_threads
from fastact._training.fit import fit

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "Model",
    "backend",
    "binary_cross_entropy",
    "cross_entropy",
    "fit",
    "get_include",
    "get_num_threads",
    "hard_tanh",
    "hard_tanh_backward",
    "linear",
    "load",
    "log_sigmoid",
    "log_sigmoid_backward",
    "log_softmax",
    "log_softmax_backward",
    "logsumexp",
    "loss_and_grad",
    "relu",
    "relu_backward",
    "set_num_threads",
    "sigmoid",
    "sigmoid_backward",
    "softmax",
    "softmax_backward",
    "softplus",
    "softplus_backward",
    "squared_error",
    "tanh",
    "tanh_backward",
]


def get_include() -> str:
    """Return the folder of fastact's C headers, for building another extension."""
    return os.path.join(os.path.dirname(__file__), "include")


_threadpoolctl.register_when_imported()
