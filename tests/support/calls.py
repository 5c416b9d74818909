"""A valid call of every kernel, for the rules that hold for all of them.

Each entry maps (rng, shape, dtype) to a function and its array arguments. The first argument
of a row-wise call has that two-dimensional shape, as has X in the calls that take theta.
"""

from functools import partial

import numpy as np

import fastact as fa
from support.reference import ACTIVATIONS
from support.samples import UNITS, probabilities, problem

CLASSES = 5
# Enough work for any kernel to use the pool.
THREADED_SHAPE = (4099, 131)


def _scores(rng, shape, dtype):
    return rng.uniform(-8, 8, shape).astype(dtype)


def _log_probabilities(rng, shape, dtype):
    return np.log(probabilities(rng, shape)).astype(dtype)


def _flags(rng, shape, _dtype):
    return rng.random(shape) < 0.7


def _labels(rng, shape, _dtype):
    return rng.integers(shape[-1], size=shape[:-1])


def _call(function, *makers, **options):
    bound = partial(function, **options)
    return lambda rng, shape, dtype: (bound, [make(rng, shape, dtype) for make in makers])


def _where_by_position(function, axis=-1):
    return lambda x, where, **options: function(x, axis, where=where, **options)


def _linear(rng, shape, dtype):
    return fa.linear, list(problem(rng, *shape, CLASSES, dtype)[:2])


def _objective(rng, shape, dtype, unit, soft=False):
    def weighted(theta, X, y, weights, **options):
        return fa.loss_and_grad(theta, X, y, unit=unit, sample_weight=weights, l2=0.5, **options)

    weights = rng.uniform(0.5, 2, shape[0]).astype(dtype)
    return weighted, [*problem(rng, *shape, CLASSES, dtype, unit, soft), weights]


def _along(axis, suffix):
    calls = {}
    for name in ["softmax", "log_softmax", "logsumexp"]:
        function = getattr(fa, name)
        calls[name] = _call(function, _scores, axis=axis)
        calls[f"{name}-where"] = _call(_where_by_position(function, axis), _scores, _flags)
    calls["softmax-temperature"] = _call(fa.softmax, _scores, axis=axis, temperature=0.7)
    calls["softmax_backward"] = _call(fa.softmax_backward, probabilities, _scores, axis=axis)
    calls["log_softmax_backward"] = _call(
        fa.log_softmax_backward, _log_probabilities, _scores, axis=axis
    )
    return {name + suffix: call for name, call in calls.items()}


ELEMENTWISE = {name: _call(getattr(fa, name), _scores) for name in ACTIVATIONS} | {
    f"{name}_backward": _call(getattr(fa, f"{name}_backward"), _scores, _scores)
    for name in ACTIVATIONS
}
ALONG_ROWS = _along(-1, "")
ALONG_COLUMNS = _along(0, "-axis0")
LOSSES = {
    "cross_entropy": _call(fa.cross_entropy, _scores, _labels, return_grad=True),
    "cross_entropy-smoothed": _call(fa.cross_entropy, _scores, _labels, label_smoothing=0.1),
    "cross_entropy-soft": _call(fa.cross_entropy, _scores, probabilities, return_grad=True),
    "binary_cross_entropy": _call(fa.binary_cross_entropy, _scores, _flags, return_grad=True),
    "squared_error": _call(fa.squared_error, _scores, _scores, return_grad=True),
}
AFFINE = {
    "linear": _linear,
    **{f"loss_and_grad-{unit}": partial(_objective, unit=unit) for unit in UNITS},
    "loss_and_grad-soft": partial(_objective, unit="softmax", soft=True),
}
ACTIVATION_CALLS = ELEMENTWISE | ALONG_ROWS | ALONG_COLUMNS
CALLS = ACTIVATION_CALLS | LOSSES | AFFINE
WITH_OUT = ACTIVATION_CALLS | AFFINE
ONE_OF_EACH_KIND = ["sigmoid", "softmax", "logsumexp-axis0", "cross_entropy", "linear"]
ONE_OF_EACH_KIND += ["loss_and_grad-softmax"]


def ready_calls(shape=THREADED_SHAPE, names=ONE_OF_EACH_KIND):
    """Functions of no arguments, each of which repeats one seeded float32 call."""
    built = [CALLS[name](np.random.default_rng(0), shape, np.float32) for name in names]
    return [partial(function, *arguments) for function, arguments in built]
