from fastact._arrays import Array
from fastact._features import Features

def square_stack(count: int, size: int, dtype: type) -> Array: ...
def aligned_lines(count: int, width: int, dtype: type) -> Array: ...
def moments(X: Array, weights: Array | None, center: Array, sums: Array) -> None: ...
def add_grams(
    stack: Array,
    X: Features,
    center: Array,
    scale: Array,
    rows: Array,
    groups: Array,
    factors: Array,
    row_centers: Array | None = None,
) -> None: ...
def cholesky(stack: Array, floor: float) -> float: ...
def solve(factors: Array, vectors: Array) -> None: ...
def sweep(
    X: Features,
    y: Array,
    weights: Array | None,
    norms: Array,
    bias_norm: float,
    l2: float,
    unit: str,
    k: int,
    order: Array,
    lines: Array,
    errors: Array,
    totals: Array,
) -> None: ...
def blend(
    out: Array,
    a: float,
    x: Array,
    b: float,
    y: Array,
    z: Array | None = None,
    x_scale: Array | None = None,
    z_scale: Array | None = None,
) -> float: ...
def dot(x: Array, y: Array) -> float: ...
