from typing import Any

import numpy as np

from fastact._arrays import Array

BINARY_CROSS_ENTROPY: int
SQUARED_ERROR: int

def activation_ufuncs(name: str, formula: str) -> tuple[np.ufunc, np.ufunc]: ...
def element_loss(function: int, z: Array, y: Array, with_grad: bool) -> tuple[Any, Any] | None: ...
