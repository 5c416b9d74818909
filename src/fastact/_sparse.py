"""SciPy's sparse matrices as the CSR arrays that the kernels read."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact import _compressed
from fastact._arrays import Array, as_numbers, is_instance, result_dtype


class Csr:
    """Contiguous float32 or float64 data, and indices of one type. The kernels check the rest."""

    __slots__ = ("data", "indices", "indptr", "result_dtype", "shape")
    ndim = 2

    def __init__(
        self,
        data: Array,
        indices: Array,
        indptr: Array,
        shape: tuple[int, int],
        result: np.dtype[Any],
    ) -> None:
        self.data, self.indices, self.indptr = data, indices, indptr
        self.shape, self.result_dtype = shape, result

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def entries(self) -> slice:
        """The part of `data` and `indices` that the rows use."""
        return slice(int(self.indptr[0]), int(self.indptr[-1]))

    def __getitem__(self, rows: slice) -> Csr:
        """A view of consecutive rows, whose pointers must be valid."""
        start, stop, _ = rows.indices(self.shape[0])
        indptr = self.indptr[start : stop + 1]
        used = slice(indptr[0], indptr[-1])
        shape = (stop - start, self.shape[1])
        return Csr(
            self.data[used], self.indices[used], indptr - indptr[0], shape, self.result_dtype
        )

    def check_indices(self, line_name: str = "row", offset: int = 0) -> None:
        line = _compressed.first_bad_line(self.indptr, self.indices, self.shape[1])
        if line is not None:
            raise ValueError(
                f"X is a sparse matrix with indices out of range in {line_name} {offset + line}"
            )

    def is_nearly_empty(self, k: int) -> bool:
        """Whether one product with k classes is quicker with the empty columns taken out first."""
        return k * (self.shape[1] - 6 * len(self.data)) > 40_000

    def without_empty_columns(self) -> tuple[Array, Csr]:
        """The columns that hold an entry, and the matrix of those alone. Indices must be valid."""
        used = self.entries
        is_filled = np.zeros(self.shape[1], bool)
        is_filled[self.indices[used]] = True
        filled, places = np.flatnonzero(is_filled), np.empty(self.shape[1], self.indices.dtype)
        places[filled] = np.arange(len(filled))
        indices, shape = places.take(self.indices[used]), (self.shape[0], len(filled))
        return filled, Csr(
            self.data[used], indices, self.indptr - used.start, shape, self.result_dtype
        )

    def column_moments(self, weights: Array | None, center: Array) -> Array:
        """Two rows: each column's weighted distances from `center`, and their squares, summed."""
        sums = np.zeros((self.shape[1], 4))
        _compressed.column_moments(self.indptr, self.indices, self.data, weights, center, sums)
        return np.ascontiguousarray(sums[:, :2].T)

    def squared_norms(self) -> Array:
        """Of each row, taking repeated entries as distinct."""
        norms = np.zeros(self.shape[0])
        _compressed.add_squared_norms(self.indptr, self.data, norms)
        return norms

    def toarray(self) -> Array:
        """For small blocks only."""
        dense = np.zeros(self.shape)
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))
        np.add.at(dense, (rows, self.indices[self.entries]), self.data[self.entries])
        return dense

    def transposed(self) -> Csr:
        """The transpose of a matrix whose indices are valid."""
        index = self.indices.dtype if max(self.shape) < 2**31 else np.dtype(np.int64)
        count = self.entries.stop - self.entries.start
        data, indices = np.empty(count, self.dtype), np.empty(count, index)
        indptr = np.zeros(self.shape[1] + 1, index)
        old_indptr, old_indices = np.asarray(self.indptr, index), np.asarray(self.indices, index)
        _compressed.transpose(old_indptr, old_indices, self.data, indptr, indices, data)
        return Csr(data, indices, indptr, self.shape[::-1], self.result_dtype)


def is_sparse(value: object) -> bool:
    return is_instance(value, "scipy.sparse", "spmatrix", "sparray")


def _packed(a: Array, dtype: Any) -> Array:
    a = np.ascontiguousarray(a, dtype)
    return a if a.flags.aligned else a.copy()


def as_csr(X: Any) -> Csr:
    if X.ndim != 2:
        raise ValueError(f"a sparse X must have 2 dimensions, not {X.ndim}")
    if X.format not in ("csr", "csc"):
        check_structure(X, "X")
        X = X.tocsr()
    by_column = X.format == "csc"
    shape = X.shape[::-1] if by_column else X.shape
    data, indices, indptr = as_numbers(X.data, "X"), X.indices, X.indptr
    if indptr.shape != (shape[0] + 1,) or indices.shape != data.shape:
        raise ValueError("X is a sparse matrix whose indptr, indices and data do not fit its shape")
    result = result_dtype(data.dtype)
    index = np.int32 if indices.dtype == indptr.dtype == np.int32 else np.int64
    data = _packed(data, np.float64 if result.char == "d" else np.float32)
    lines = Csr(data, _packed(indices, index), _packed(indptr, index), shape, result)
    if not by_column:
        return lines
    lines.check_indices("column")
    return lines.transposed()


def check_structure(X: Any, name: str) -> None:
    """SciPy's conversions trust a matrix's indices, and crash on bad ones."""
    is_valid, shape = True, X.shape[::-1] if X.format == "csc" else X.shape
    if X.format == "dia":
        is_valid = X.data.ndim == 2 and X.offsets.shape == X.data.shape[:1]
    elif X.format == "coo":
        coords = zip(getattr(X, "coords", None) or (X.row, X.col), X.shape, strict=True)
        is_valid = all(
            len(at) == len(X.data) and ((at >= 0) & (at < size)).all() for at, size in coords
        )
    elif X.format == "lil":
        is_valid = len(X.rows) == X.shape[0] and list(map(len, X.rows)) == list(map(len, X.data))
    elif X.format in ("bsr", "csr", "csc"):
        height, width = getattr(X, "blocksize", (1, 1))
        lines = shape[0] // height if X.ndim == 2 else 1
        indptr, indices = _packed(X.indptr, np.int64), _packed(X.indices, np.int64)
        is_valid = (
            (len(indptr), len(indices)) == (lines + 1, len(X.data))
            and indptr[0] == 0
            and _compressed.first_bad_line(indptr, indices, shape[-1] // width) is None
        )
    if not is_valid:
        raise ValueError(f"{name} is a sparse matrix with indices out of range")


def as_dense(X: Any, name: str) -> Array:
    check_structure(X, name)
    return as_numbers(X.toarray(), name)
