"""The same job as a ready call for fastact and for each installed peer that can do it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

import fastact as fa

from . import formulas
from .harness import Calls
from .runtimes import jax, jax_call, onnx, ort, ort_operator, torch

Array = np.ndarray

ELEMENTWISE = ["relu", "hard_tanh", "tanh", "sigmoid", "softplus", "log_sigmoid"]
ROW_FUNCTIONS = ["softmax", "log_softmax", "logsumexp"]
UNIT_LOSSES = {
    "softmax": "cross_entropy",
    "sigmoid": "binary_cross_entropy",
    "linear": "squared_error",
}
SCIPY_NAMES = {"sigmoid": "expit", "log_sigmoid": "log_expit", "softplus": "softplus"}
SCIPY_NAMES |= {name: name for name in ROW_FUNCTIONS}
TORCH_NAMES = {"hard_tanh": "hardtanh", "log_sigmoid": "logsigmoid"}
ONNX_NAMES = {
    "relu": "Relu",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
    "softmax": "Softmax",
    "log_softmax": "LogSoftmax",
    "logsumexp": "ReduceLogSumExp",
}


def normal(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any, scale: float = 3) -> Array:
    """Normal draws. Beyond a million they repeat, which keeps the set-up of large cells short."""
    size = int(np.prod(shape))
    draws = scale * rng.standard_normal(min(size, 1_000_003))
    draws = np.abs(draws) if np.dtype(dtype).kind == "u" else draws
    return np.resize(draws.astype(dtype), shape)


def targets(rng: np.random.Generator, unit: str, shape: tuple[int, int], dtype: Any) -> Array:
    if unit == "softmax":
        return rng.integers(shape[1], size=shape[0])
    draws = normal(rng, shape, dtype)
    return (draws > 0).astype(dtype) if unit == "sigmoid" else draws


def _prepared(
    function: Callable[..., Any], x: Any, steps: list[Callable[[Any], Any]]
) -> Callable[[], Any]:
    """`function(x)`, after the steps that stand in for options the peer lacks."""

    def call() -> Any:
        value = x
        for step in steps:
            value = step(value)
        return function(value)

    return call if steps else partial(function, x)


def _steps(
    library: Any, widen: Any, where: Any = None, temperature: float = 1.0
) -> list[Callable[[Any], Any]]:
    needed = [
        (widen is not None, lambda x: library.asarray(x, dtype=widen)),
        (temperature != 1, lambda x: x * (1 / temperature)),
        (where is not None, lambda x: library.where(where, x, -np.inf)),
    ]
    return [step for wanted, step in needed if wanted]


def _numpy_activation(function: Any, x: Array, out: Any, options: dict[str, Any]) -> Any:
    if x.dtype != np.float16:
        return _prepared(function, x, _steps(np, None if x.dtype.kind == "f" else float, **options))
    wide = _prepared(function, x, _steps(np, np.float32, **options))
    return lambda: wide().astype(np.float16) if out is None else np.positive(wide(), out=out)


def _torch_activation(name: str, x: Array, axis: Any, options: dict[str, Any]) -> Any:
    function = getattr(torch, name, None) or getattr(
        torch.nn.functional, TORCH_NAMES.get(name, name)
    )
    if name in ROW_FUNCTIONS:
        function = partial(function, dim=axis)
    if "where" in options:
        options = options | {"where": torch.from_numpy(options["where"])}
    widen = None if x.dtype.kind == "f" else torch.float64
    return _prepared(function, torch.from_numpy(x), _steps(torch, widen, **options))


def _jax_activation(name: str, x: Array, along: dict[str, Any], options: dict[str, Any]) -> Any:
    function = partial(getattr(jax.nn, name), **along)
    widen = None if x.dtype.kind == "f" else float

    def traced(x: Any, where: Any) -> Any:
        steps = _steps(jax.numpy, widen, where, options.get("temperature", 1.0))
        return _prepared(function, x, steps)()

    return jax_call(traced, x, options.get("where"))


def activation(name: str, x: Array, axis: Any = -1, out: Any = None, **options: Any) -> Calls:
    """`options` are where and temperature. Peers that lack out= allocate instead."""
    along = {"axis": axis} if name in ROW_FUNCTIONS else {}
    own_axis = {} if axis == -1 and name != "logsumexp" else along
    ours, numpys = ({} if out is None else {"out": np.empty_like(out)} for _ in range(2))
    formula = partial(getattr(formulas, name), **own_axis, **({} if x.dtype == "f2" else numpys))
    calls: Calls = {
        "fastact": partial(getattr(fa, name), x, **own_axis, **options, **ours),
        "numpy": _numpy_activation(formula, x, out, options),
    }
    if name in SCIPY_NAMES:
        function = partial(getattr(special, SCIPY_NAMES[name]), **along)
        calls["scipy"] = _numpy_activation(function, x, out, options)
    if torch and min(x.strides) >= 0 and (isinstance(axis, int) or name == "logsumexp"):
        calls["torch"] = _torch_activation(name, x, axis, options)
    if not x.flags.c_contiguous:  # JAX and ONNX Runtime cannot hold any other layout
        return calls
    if jax:
        calls["jax"] = _jax_activation(name, x, along, options)
    plain = x.dtype.kind == "f" and isinstance(axis, int) and not options
    if ort and onnx and plain and name in ONNX_NAMES:
        attributes = {"axes": [axis], "keepdims": 0} if name == "logsumexp" else along
        if call := ort_operator(ONNX_NAMES[name], x, **attributes):
            calls["ort"] = call
    return calls


def backward(name: str, x: Array, dy: Array) -> Calls:
    """For the row functions x is the forward pass's output."""
    calls: Calls = {"fastact": partial(getattr(fa, f"{name}_backward"), x, dy)}
    if not torch:
        return calls
    aten, t, g = torch.ops.aten, torch.from_numpy(x), torch.from_numpy(dy)
    tanh_slope, sigmoid_slope = aten.tanh_backward.default, aten.sigmoid_backward.default
    fastest_ops: Calls = {
        "relu": partial(aten.threshold_backward.default, g, t, 0),
        "hard_tanh": partial(aten.hardtanh_backward.default, g, t, -1, 1),
        "tanh": lambda: tanh_slope(g, t.tanh()),
        "sigmoid": lambda: sigmoid_slope(g, t.sigmoid()),
        "softplus": partial(aten.softplus_backward.default, g, t, 1, 40),
        "log_sigmoid": lambda: t.neg().sigmoid_().mul_(g),
        "softmax": partial(torch._softmax_backward_data, g, t, -1, t.dtype),
        "log_softmax": partial(torch._log_softmax_backward_data, g, t, -1, t.dtype),
    }
    calls["torch"] = fastest_ops[name]
    if name == "softplus":
        calls["torch, two ops"] = lambda: t.sigmoid().mul_(g)
    return calls


def _torch_loss(name: str, z: Any, y: Any, return_grad: bool = True) -> Any:
    """Closed-form gradients, which are faster than autograd."""
    functional = torch.nn.functional
    if name == "squared_error":
        slope = z - y
        return (slope.square().mul_(0.5), slope) if return_grad else slope.square_().mul_(0.5)
    if name == "binary_cross_entropy":
        losses = functional.binary_cross_entropy_with_logits(z, y, reduction="none")
        return (losses, z.sigmoid().sub_(y)) if return_grad else losses
    log_p = z.log_softmax(1)
    if y.ndim == 2:
        losses = (log_p * y).sum(1).neg_()
        return (losses, log_p.exp_().sub_(y)) if return_grad else losses
    losses = functional.nll_loss(log_p, y, reduction="none")
    if not return_grad:
        return losses
    return losses, log_p.exp_().scatter_(1, y[:, None], -1.0, reduce="add")


def loss(name: str, z: Array, y: Array, return_grad: bool = True) -> Calls:
    calls: Calls = {"fastact": partial(getattr(fa, name), z, y, return_grad=return_grad)}
    if return_grad:
        calls["numpy"] = partial(getattr(formulas, name), z, y)
    if torch and min(z.strides) >= 0:
        scores, target = map(torch.from_numpy, (z, y))
        calls["torch"] = partial(_torch_loss, name, scores, target, return_grad)
    return calls


def split(theta: Array) -> tuple[Array, Array]:
    """Θ as the peers like it: contiguous n × k weights, and the bias."""
    return theta[:, :-1].T.copy(), theta[:, -1].copy()


def random_theta(rng: np.random.Generator, n: int, k: int, dtype: Any) -> Array:
    return normal(rng, (k, n + 1), dtype, n**-0.5)


def loss_and_grad(theta: Array, X: Array, y: Array, unit: str = "softmax") -> Calls:
    """With l2 = 1. Peers get both layouts of the weights, since BLAS speed depends on it."""
    name = UNIT_LOSSES[unit]

    def composed(library: Any, unit_loss: Any, affine: Any, X: Any, y: Any, W: Any, b: Any) -> Any:
        losses, slope = unit_loss(affine(X, W, b), y)
        gradient = library.column_stack([slope.T @ X + W.T, slope.sum(0)])
        return float(losses.sum() + (W * W).sum() / 2), gradient

    calls: Calls = {"fastact": partial(fa.loss_and_grad, theta, X, y, unit=unit, l2=1.0)}
    weights, bias = split(theta)
    for suffix, W in (("", weights), (", k × n", np.asfortranarray(weights))):
        arrays = (X, y, W, bias)
        steps: tuple[Any, Any] = (getattr(formulas, name), formulas.linear)
        calls[f"numpy{suffix}"] = partial(composed, np, *steps, *arrays)
        if torch and isinstance(X, np.ndarray) and min(X.strides) >= 0 and X.dtype == theta.dtype:
            steps = (partial(_torch_loss, name), lambda X, W, b: torch.addmm(b, X, W))
            calls[f"torch{suffix}"] = partial(
                composed, torch, *steps, *map(torch.from_numpy, arrays)
            )
    return calls
