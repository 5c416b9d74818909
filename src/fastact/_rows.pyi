from typing import Any

from fastact._arrays import Array

SOFTMAX: int
LOG_SOFTMAX: int
LOGSUMEXP: int
SOFTMAX_BACKWARD: int
LOG_SOFTMAX_BACKWARD: int

def row_function(
    function: int,
    x: Any,
    dy: Any,
    axis: Any,
    where: Any,
    temperature: float,
    keepdims: bool,
    out: Array | None,
) -> Array: ...
def cross_entropy(
    logits: Array,
    labels: Array | None,
    targets: Array | None,
    target_tolerance: float,
    label_smoothing: float,
    ignore_index: int | None,
    with_grad: bool,
) -> tuple[Any, Array | None] | None: ...
