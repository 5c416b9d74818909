"""PyTorch, JAX and ONNX Runtime at their best settings; None for one that is not installed."""

import os
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

THREADS = len(os.sched_getaffinity(0))  # JAX sizes its pool from this too


def optional(name: str) -> Any:
    return import_module(name) if find_spec(name) else None


torch, jax, onnx, ort = map(optional, ["torch", "jax", "onnx", "onnxruntime"])

if torch:
    torch.set_num_threads(THREADS)
    _inference_mode = torch.inference_mode()
    _inference_mode.__enter__()  # for the life of the process, so that no call pays for it
if jax:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # saves a hand-over between threads
if ort:
    ort.disable_telemetry_events()


def jax_call(function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
    compiled, resident = jax.jit(function), jax.device_put(arrays)
    compiled(*resident).block_until_ready()
    return lambda: compiled(*resident).block_until_ready()


def ort_call(model: Any, output: str, x: np.ndarray) -> Callable[[], Any]:
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = THREADS
    settings.log_severity_level = 4
    # Long enough to span back-to-back calls; short enough to wait out between contestants.
    settings.add_session_config_entry("session.intra_op.spin_duration_us", "2000")
    session = ort.InferenceSession(model.SerializeToString(), settings, ["CPUExecutionProvider"])
    run, outputs, feed = session.run, [output], {session.get_inputs()[0].name: x}
    return lambda: run(outputs, feed)[0]


def ort_operator(operator: str, x: np.ndarray, **attributes: Any) -> Callable[[], Any] | None:
    """One ONNX operator on x, or None if ONNX Runtime has no kernel for x's type."""
    make = onnx.helper
    element = make.np_dtype_to_tensor_dtype(x.dtype)
    graph = make.make_graph(
        [make.make_node(operator, ["x"], ["y"], **attributes)],
        operator,
        [make.make_tensor_value_info("x", element, x.shape)],
        [make.make_tensor_value_info("y", element, None)],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=9)
    try:
        return ort_call(model, "y", x)
    except ort.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
