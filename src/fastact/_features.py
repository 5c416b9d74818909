"""X, in whatever container it comes, as a plain matrix or a Csr."""

from __future__ import annotations

import sys
from typing import Any, NoReturn, TypeAlias

import numpy as np

from fastact._arrays import Array, as_numbers, check_finite, is_instance
from fastact._sparse import Csr, as_csr, as_dense, is_sparse

Features: TypeAlias = "Array | Csr"


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith("dask") and hasattr(value, "__dask_graph__")


def column_names(X: Any) -> tuple[str, ...] | None:
    """The column names of a pandas, Polars, Arrow or Dask table, or of a pandas row."""
    if is_instance(X, "pandas", "Series") and X.index.dtype.kind == "O":
        return tuple(map(str, X.index))
    if hasattr(type(X), "column_names"):
        return tuple(X.column_names)
    if not hasattr(type(X), "columns"):
        return None
    columns = X.columns
    return tuple(map(str, columns if isinstance(columns, list) else columns.tolist()))


def check_column_names(given: tuple[str, ...] | None, trained: tuple[str, ...] | None) -> None:
    if given is None or trained is None or given == trained:
        return
    missing, unseen = sorted(set(trained) - set(given)), sorted(set(given) - set(trained))
    causes = [
        f"{cause} {names[:5]}"
        for cause, names in [("missing", missing), ("unseen", unseen)]
        if names
    ]
    raise ValueError(
        "X's columns differ from those the model was trained on: "
        + ("; ".join(causes) or "they are repeated or in another order")
    )


def _frame_values(frame: Any) -> Any:
    """Mixed and nullable columns would otherwise go through an array of Python objects."""
    if len(frame) < 64:
        values = frame.to_numpy()
        if values.dtype.kind != "O":
            return values
    dtypes = frame.dtypes.tolist()
    if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        is_mixed = len({dtype.subtype for dtype in dtypes}) > 1
        common = sys.modules["pandas"].SparseDtype(np.result_type(*(d.subtype for d in dtypes)), 0)
        return (frame.astype(common) if is_mixed else frame).sparse.to_coo()
    for name, dtype in zip(frame.columns, dtypes, strict=True):
        if dtype.kind not in "biuf":
            as_numbers(frame[name].to_numpy(), f"X's column {name!r}")
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return frame.to_numpy()
    return frame.to_numpy(np.float64, na_value=np.nan)


def _refuse_times(schema: Any) -> None:
    """Polars would pass them on as counts of an unstated unit."""
    fields = schema.items() if hasattr(schema, "items") else ((f.name, f.type) for f in schema)
    for name, kind in fields:
        if str(kind).lower().startswith(("date", "time", "duration")):
            raise TypeError(f"X's column {name!r} must hold real numbers, not {kind}")


def as_features(X: Any, *, allow_one_row: bool = False) -> Features:
    if type(X) is not np.ndarray:
        if isinstance(X, Csr):
            return X
        if is_instance(X, "pandas", "DataFrame"):
            X = _frame_values(X)
        elif hasattr(type(X), "schema"):
            _refuse_times(X.schema)
        if is_sparse(X):
            return as_dense(X, "X") if allow_one_row and X.ndim == 1 else as_csr(X)
    a = as_numbers(X, "X")
    if a.ndim != 2 and not (allow_one_row and a.ndim == 1):
        raise ValueError(f"X must have 2 dimensions, rows by columns, but its shape is {a.shape}")
    return a


def refuse_width(given: int, expected: int) -> NoReturn:
    raise ValueError(
        f"X has {given} columns, but theta expects {expected} (and has a last one for the bias)"
    )


def check_values(X: Features, row_offset: int = 0) -> None:
    """Raise for the first row that holds a bad index, NaN or infinity."""
    if not isinstance(X, Csr):
        check_finite(np.atleast_2d(X), "X", row_offset)
        return
    X.check_indices(offset=row_offset)
    finite = np.isfinite(X.data[X.entries])
    if not finite.all():
        row = int(np.searchsorted(X.indptr, X.entries.start + np.argmin(finite), "right")) - 1
        raise ValueError(f"X holds NaN or infinity in row {row_offset + row}")
