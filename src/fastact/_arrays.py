"""Users' numbers as plain NumPy arrays, and the refusals of what is not."""

from __future__ import annotations

import math
import numbers
import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"

SCAN_ENTRIES = 1 << 20


def is_instance(value: object, module: str, *names: str) -> bool:
    """isinstance, for classes of a module that is not worth importing if nobody has."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def is_masked(value: object) -> bool:
    return is_instance(value, "numpy.ma", "MaskedArray")


def first_row(a: Array, is_wrong: Callable[[Array], Array]) -> int | None:
    """The first row with an entry that is wrong, found without a temporary the size of `a`."""
    a = np.atleast_1d(a)
    step = max(1, SCAN_ENTRIES // max(1, math.prod(a.shape[1:])))
    for start in range(0, len(a), step):
        wrong = is_wrong(a[start : start + step])
        if wrong.any():
            return start + int(np.argwhere(wrong)[0, 0])
    return None


def check_finite(a: Array, name: str, row_offset: int = 0) -> None:
    if a.dtype.kind == "f" and (row := first_row(a, lambda part: ~np.isfinite(part))) is not None:
        raise ValueError(f"{name} holds NaN or infinity in row {row_offset + row}")


def keeping_masks(value: Any) -> Any:
    """A list of masked rows as one masked array. NumPy's plain conversion drops their masks."""
    is_nested = isinstance(value, list | tuple) and "numpy.ma" in sys.modules
    if is_nested and any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, value))):
        return np.ma.stack(value)
    return value


def as_array(value: Any, name: str) -> Array:
    value = keeping_masks(value)
    if is_masked(value) and (row := first_row(value, np.ma.getmaskarray)) is not None:
        place = f"in row {row}" if value.ndim > 1 or name != "X" else f"at index {row}"
        raise ValueError(f"{name} has a masked (missing) value {place}")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None


def as_numbers(value: Any, name: str) -> Array:
    """A plain array of a type that the kernels read, with no copy if the value already is one."""
    a = value if type(value) is np.ndarray else as_array(value, name)
    if a.dtype.kind in "biuf" and a.dtype.itemsize <= 8:
        return a
    if a.dtype.kind == "O":
        return _objects_as_numbers(a, name)
    if a.dtype.kind == "f":
        return a.astype(np.float64)
    if a.dtype.kind == "V" and np.can_cast(a.dtype, np.float32):  # bfloat16 and its relatives
        return a.astype(np.float32)
    kind = "text" if a.dtype.kind in "SUT" else "complex ones" if a.dtype.kind == "c" else a.dtype
    raise TypeError(f"{name} must hold real numbers, not {kind}")


def _objects_as_numbers(a: Array, name: str) -> Array:
    def is_number(kind: type) -> bool:
        is_complex = issubclass(kind, numbers.Complex) and not issubclass(kind, numbers.Real)
        return issubclass(kind, (numbers.Number, np.bool_)) and not is_complex

    if not all(map(is_number, set(map(type, a.flat)))):
        at, item = next((i, item) for i, item in enumerate(a.flat) if not is_number(type(item)))
        row = at // math.prod(a.shape[1:])
        if item is None or item is getattr(sys.modules.get("pandas"), "NA", None):
            raise ValueError(f"{name} has a missing value (NaN) in row {row}")
        raise TypeError(
            f"{name} must hold real numbers, but row {row} has the {type(item).__name__} "
            f"{item!r:.40}"
        )
    try:
        return a.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds an integer too large for float64") from None


def result_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(dtype.char if dtype.char in "ef" else np.float64)


def as_real(value: Any, name: str) -> float:
    if type(value) is not float:
        scalar = np.asarray(value)
        if scalar.ndim or scalar.dtype.kind not in "iuf":
            raise TypeError(f"{name} must be a real number, not {value!r:.60}")
    return float(value)


def as_non_negative(value: Any, name: str) -> float:
    number = as_real(value, name)
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value}")
    return number


def as_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r:.60}")
    return operator.index(value)


def valid_temperature(value: Any) -> float:
    temperature = as_real(value, "temperature")
    if not temperature > 0:
        raise ValueError(f"temperature must be above 0, not {value}")
    return temperature


def normalized_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    axes = [as_integer(one, "axis") for one in (axis if isinstance(axis, tuple | list) else [axis])]
    axes = [min(max(one, -(2**30)), 2**30) for one in axes]
    return np.lib.array_utils.normalize_axis_tuple(axes, max(ndim, 1), "axis")


def with_inclusion(x: Any, where: Any) -> tuple[Array, Array | None]:
    """The numbers, and which of them take part, from `where` and from a masked array's mask."""
    x = keeping_masks(x)
    mask = np.ma.getmask(x) if is_masked(x) else None
    values = as_numbers(x if mask is None else x.data, "x")
    if where is not None:
        where = as_array(where.filled(False) if is_masked(where) else where, "where")
        if where.dtype != np.bool_ and where.size:
            raise TypeError(f"where must hold booleans, not {where.dtype}")
        if where.shape != values.shape:
            try:
                where = np.broadcast_to(where, values.shape)
            except ValueError:
                raise ValueError(
                    f"where has shape {where.shape}, which does not broadcast to x's {values.shape}"
                ) from None
    if mask is not None and mask is not np.ma.nomask:
        where = np.asarray(~mask if where is None else where & ~mask)
    return values, where


def matching_pair(x: Any, name: str, dy: Any) -> tuple[Array, Array]:
    x, dy = as_numbers(x, name), as_numbers(dy, "dy")
    if x.shape != dy.shape:
        raise ValueError(f"dy has shape {dy.shape}, but {name} has shape {x.shape}")
    return x, dy


def check_out(out: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.dtype.kind != "f":
        raise TypeError(f"out must have a floating-point dtype, not {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
