from typing import Any

from fastact._arrays import Array

BINARY_CROSS_ENTROPY: int
SQUARED_ERROR: int

def element_loss(function: int, z: Array, y: Array, with_grad: bool) -> tuple[Any, Any] | None: ...
