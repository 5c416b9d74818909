"""The trainer's own kernels. csrc/training.h describes them."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t

from fastact._views cimport checked, features_of, matrix_of, type_of
from fastact.c_api cimport FA_F32, FA_F64, fa_array, fa_features, fa_status, fa_type

import numpy as np

from fastact._affine import UNITS
from fastact._runtime import training_api


cdef extern from "training.h" nogil:
    enum:
        FA_SQUARE_PADDING

    ctypedef struct fa_moments_args:
        fa_type precision
        fa_array x
        const double *weights
        const double *center
        double *sums
        double *squares

    ctypedef struct fa_gram_args:
        fa_type precision
        fa_features x
        const double *center
        const double *scale
        const double *row_centers
        const int64_t *rows
        const int64_t *groups
        fa_array factors, out

    ctypedef struct fa_cholesky_args:
        fa_type precision
        fa_array matrices
        double floor
        double *least_pivots

    ctypedef struct fa_solve_args:
        fa_type precision
        fa_array factors, vectors

    ctypedef struct fa_blend_args:
        fa_type precision
        Py_ssize_t count
        double a, b
        const void *x
        const void *y
        const void *x_scale
        const void *z_scale
        void *out
        const void *z
        double *dot

    ctypedef struct fa_sweep_args:
        fa_type precision
        int unit
        fa_features x
        const int64_t *labels
        fa_array y
        const double *weights
        const double *norms
        double bias_norm, l2
        const int64_t *order
        Py_ssize_t count
        void *lines
        void *errors
        Py_ssize_t k, step
        double *totals

    ctypedef struct fa_training_api:
        fa_status (*sweep)(const fa_sweep_args *args) noexcept nogil
        fa_status (*moments)(const fa_moments_args *args) noexcept nogil
        fa_status (*gram)(const fa_gram_args *args) noexcept nogil
        fa_status (*cholesky)(const fa_cholesky_args *args) noexcept nogil
        fa_status (*solve)(const fa_solve_args *args) noexcept nogil
        fa_status (*blend)(const fa_blend_args *args) noexcept nogil

cnp.import_array()
cdef const fa_training_api *core = <const fa_training_api *>PyCapsule_GetPointer(training_api, NULL)


cdef cnp.ndarray aligned_zeros(Py_ssize_t count, dtype):
    cdef cnp.ndarray memory = np.zeros(count + 16, dtype)
    cdef Py_ssize_t skip = (-<size_t>cnp.PyArray_DATA(memory)) % 64 // memory.itemsize
    return memory[skip:skip + count]


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept:
    return (count + FA_SQUARE_PADDING - 1) // FA_SQUARE_PADDING * FA_SQUARE_PADDING


def square_stack(Py_ssize_t count, Py_ssize_t size, dtype):
    """Zeros of shape (count, size, padded size)."""
    cdef Py_ssize_t step = padded(size)
    step += FA_SQUARE_PADDING * (step % 128 == 0)  # keeps rows out of each other's cache sets
    return aligned_zeros(count * size * step, dtype).reshape(count, size, step)


def aligned_lines(Py_ssize_t count, Py_ssize_t width, dtype):
    """Zeros of shape (count, at least width), whose lines straddle few cache lines."""
    cdef Py_ssize_t step = padded(width) if width > FA_SQUARE_PADDING // 2 else width
    return aligned_zeros(count * step, dtype).reshape(count, step)


def moments(
    cnp.ndarray X, const double[::1] weights, const double[::1] center, double[:, ::1] sums
):
    """Add each column's weighted distance from `center` to sums[0], and its square to sums[1]."""
    cdef fa_moments_args args = fa_moments_args(
        FA_F64, matrix_of(X), NULL, &center[0], &sums[0, 0], &sums[1, 0]
    )
    cdef fa_status status
    if weights is not None:
        args.weights = &weights[0]
    with nogil:
        status = core.moments(&args)
    checked(status)


def add_grams(
    cnp.ndarray stack, X, const double[::1] center, const double[::1] scale,
    const int64_t[::1] rows, const int64_t[::1] groups, const double[:, ::1] factors,
    const double[::1] row_centers=None,
):
    cdef fa_gram_args args = fa_gram_args(
        type_of(stack), features_of(X), &center[0], &scale[0], NULL, &rows[0], &groups[0],
        fa_array(
            <void *>&factors[0, 0], FA_F64, 1, factors.shape[0], factors.shape[1], 0,
            factors.shape[1] * sizeof(double), sizeof(double),
        ),
        matrix_of(stack),
    )
    cdef fa_status status
    if row_centers is not None:
        args.row_centers = &row_centers[0]
    with nogil:
        status = core.gram(&args)
    if checked(status):
        raise ValueError("X changed during the fit")


def cholesky(cnp.ndarray stack, double floor):
    """Factor in place, and return the least ratio of a pivot to its diagonal entry."""
    cdef double[::1] least = np.empty(stack.shape[0])
    cdef fa_cholesky_args args = fa_cholesky_args(
        type_of(stack), matrix_of(stack), floor, &least[0]
    )
    with nogil:
        core.cholesky(&args)
    return min(least)


def solve(cnp.ndarray factors, cnp.ndarray vectors):
    cdef fa_solve_args args = fa_solve_args(
        type_of(factors), matrix_of(factors), matrix_of(vectors)
    )
    cdef fa_status status
    with nogil:
        status = core.solve(&args)
    checked(status)


def sweep(
    X, cnp.ndarray y, const double[::1] weights, const double[::1] norms, double bias_norm,
    double l2, unit, Py_ssize_t k, const int64_t[::1] order, float[:, ::1] lines,
    float[:, ::1] errors, double[::1] totals,
):
    cdef fa_sweep_args args = fa_sweep_args(
        FA_F32, UNITS[unit], features_of(X), NULL, matrix_of(y), NULL, &norms[0], bias_norm, l2,
        &order[0], order.shape[0], &lines[0, 0], &errors[0, 0], k, lines.shape[1], &totals[0],
    )
    cdef fa_status status
    if y.ndim == 1:
        args.labels = <const int64_t *>cnp.PyArray_DATA(y)
    if weights is not None:
        args.weights = &weights[0]
    with nogil:
        status = core.sweep(&args)
    checked(status)


cdef void *entries(cnp.ndarray a, cnp.ndarray like) except? NULL:
    if a is None:
        return NULL
    if not (
        type_of(a) == type_of(like)
        and cnp.PyArray_SAMESHAPE(a, like)
        and cnp.PyArray_FLAGS(a) & cnp.PyArray_FLAGS(like)
        & (cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_F_CONTIGUOUS)
    ):
        raise SystemError("the solver's vectors differ in layout")
    return cnp.PyArray_DATA(a)


def blend(out, double a, x, double b, cnp.ndarray y, z=None, x_scale=None, z_scale=None):
    """Set out = a · x · x_scale + b · y, and return its dot product with z · z_scale."""
    cdef double dot
    cdef fa_blend_args args = fa_blend_args(
        type_of(y), cnp.PyArray_SIZE(y), a, b, entries(x, y), entries(y, y), entries(x_scale, y),
        entries(z_scale, y), entries(out, y), entries(z, y), &dot,
    )
    with nogil:
        core.blend(&args)
    return dot


def dot(x, y):
    return blend(None, 0, None, 1, x, y)
