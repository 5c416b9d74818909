"""One-off passes over compressed sparse matrices."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

ctypedef fused index:
    int32_t
    int64_t


def first_bad_line(const index[::1] indptr, const index[::1] indices, Py_ssize_t width):
    """The first line whose pointers or indices are out of range, or None."""
    cdef Py_ssize_t line, at, bad = -1
    cdef bint outside
    with nogil:
        for line in range(indptr.shape[0] - 1):
            outside = not 0 <= indptr[line] <= indptr[line + 1] <= indices.shape[0]
            if not outside:
                for at in range(indptr[line], indptr[line + 1]):
                    outside |= <size_t>indices[at] >= <size_t>width
            if outside:
                bad = line
                break
    return None if bad < 0 else bad


def transpose(
    const index[::1] indptr, const index[::1] indices, const floating[::1] data,
    index[::1] new_indptr, index[::1] new_indices, floating[::1] new_data,
):
    """Compress a valid matrix along its other axis. `new_indptr` starts as zeros."""
    cdef Py_ssize_t lines = indptr.shape[0] - 1, line, at, to
    with nogil:
        for at in range(indptr[0], indptr[lines]):
            new_indptr[indices[at]] += 1
        for line in range(1, new_indptr.shape[0]):
            new_indptr[line] += new_indptr[line - 1]
        # Each pointer now marks the end of its line, and moves to the start as the line fills.
        for line in range(lines - 1, -1, -1):
            for at in range(indptr[line + 1] - 1, indptr[line] - 1, -1):
                to = new_indptr[indices[at]] - 1
                new_indptr[indices[at]] = <index>to
                new_indices[to] = <index>line
                new_data[to] = data[at]


def column_moments(
    const index[::1] indptr, const index[::1] indices, const floating[::1] data,
    const double[::1] weights, const double[::1] center, double[:, ::1] sums,
):
    """Add each column's weighted distance from `center` to sums[:, 0], its square to sums[:, 1].

    The matrix must be valid, and `sums` has two more columns of zeros to work in.
    """
    cdef Py_ssize_t row, at, col
    cdef double weight, total = 0, distance
    with nogil:
        for row in range(indptr.shape[0] - 1):
            weight = 1 if weights is None else weights[row]
            total += weight
            for at in range(indptr[row], indptr[row + 1]):  # repeated entries add up first
                sums[indices[at], 2] += data[at]
            for at in range(indptr[row], indptr[row + 1]):
                col = indices[at]
                if sums[col, 2] != 0:
                    distance = sums[col, 2] - center[col]
                    sums[col, 0] += weight * distance
                    sums[col, 1] += weight * distance * distance
                    sums[col, 2] = 0
                    sums[col, 3] += weight
        for col in range(center.shape[0]):
            weight = total - sums[col, 3]
            sums[col, 0] -= weight * center[col]
            sums[col, 1] += weight * center[col] * center[col]


def add_squared_norms(const index[::1] indptr, const floating[::1] data, double[::1] norms):
    cdef Py_ssize_t row, at
    cdef double total
    with nogil:
        for row in range(norms.shape[0]):
            total = 0
            for at in range(indptr[row], indptr[row + 1]):
                total += <double>data[at] * data[at]
            norms[row] += total
