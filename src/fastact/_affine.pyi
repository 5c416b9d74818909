from typing import Any

from fastact._arrays import Array
from fastact._features import Features

UNITS: dict[str, int]
SCORES: int
PROBABILITIES: int
LOG_PROBABILITIES: int
BEST: int
TOP: int

class Layer:
    def __init__(
        self, theta: Array, unit: str, dtype: type | None, serves: bool, bias: Array | None = None
    ) -> None: ...
    def apply(self, X: Any, result: int, out: Array | None = None, count: int = 0) -> Any: ...

def fused_gradient(
    theta: Array,
    X: Features,
    grad: Array,
    unit: str,
    in_float64: bool,
    labels: Array | None,
    y: Array | None,
    target_tolerance: float,
    sample_weight: Array | None,
    l2: float,
    center: Array | None = None,
    far_center: bool = False,
    hessian_product: bool = False,
) -> float | None: ...
