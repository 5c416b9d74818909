"""Row functions over any axes of an array."""

cimport numpy as cnp
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from fastact._axes cimport MAX_DIMS, OPERANDS, REDUCED, dimension, kept_dimensions, run_outer
from fastact._results cimport empty_like, empty_result, unwrapped
from fastact._views cimport (
    SMALL_CALL, checked, is_plain, is_writable_float, joint_number, may_overlap, overwrites,
    precision_of, result_number, type_of,
)
from fastact.c_api cimport (
    FA_CROSS_ENTROPY, FA_LOG_SOFTMAX, FA_LOG_SOFTMAX_BACKWARD, FA_LOGSUMEXP, FA_SOFTMAX,
    FA_SOFTMAX_BACKWARD, fa_array, fa_import, fa_rows_args, fa_status, fastact,
)

import numpy as np

from fastact import _arrays

cnp.import_array()
fa_import()

SOFTMAX = FA_SOFTMAX
LOG_SOFTMAX = FA_LOG_SOFTMAX
LOGSUMEXP = FA_LOGSUMEXP
SOFTMAX_BACKWARD = FA_SOFTMAX_BACKWARD
LOG_SOFTMAX_BACKWARD = FA_LOG_SOFTMAX_BACKWARD

cdef enum:
    LONG_ROW = 8192


cdef uint64_t axis_set(object axis, int ndim) except? 0:
    """One bit for each chosen axis."""
    cdef Py_ssize_t one
    cdef int overflow = 0
    cdef uint64_t chosen = 0
    if axis is None:
        return ~(<uint64_t>0)
    one = PyLong_AsLongAndOverflow(axis, &overflow) if type(axis) is int else ndim
    if -ndim <= one < ndim and not overflow:
        return <uint64_t>1 << (one + ndim if one < 0 else one)
    for one in _arrays.normalized_axes(axis, ndim):
        chosen |= <uint64_t>1 << one
    return chosen


cdef bint spans_one_line(cnp.ndarray a, uint64_t axes) noexcept:
    """Whether the chosen axes, in C order, step evenly through memory."""
    cdef int axis, inner = -1
    if not axes & (axes - 1):
        return True
    for axis in range(a.ndim - 1, -1, -1):
        if axes >> axis & 1 and a.shape[axis] != 1:
            if inner >= 0 and a.strides[axis] != a.strides[inner] * a.shape[inner]:
                return cnp.PyArray_SIZE(a) == 0
            inner = axis
    return True


cdef cnp.ndarray empty_with_lines(cnp.ndarray like, uint64_t axes, int number):
    """An array of the same shape, in which the chosen axes come last in memory."""
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef cnp.npy_intp places[MAX_DIMS]
    cdef cnp.PyArray_Dims order = cnp.PyArray_Dims(&places[0], like.ndim)
    cdef int axis, is_chosen, count = 0
    for is_chosen in range(2):
        for axis in range(like.ndim):
            if <int>(axes >> axis & 1) == is_chosen:
                shape[count], places[axis] = like.shape[axis], count
                count += 1
    return cnp.PyArray_Transpose(empty_result(like.ndim, shape, number), &order)


cdef cnp.ndarray input_for(cnp.ndarray a, uint64_t axes, cnp.ndarray written):
    """The array itself, or a copy if it has no rows or writing the result would change it."""
    if a is None:
        return None
    if spans_one_line(a, axes) and not overwrites(written, a):
        return a
    cdef cnp.ndarray copy = empty_with_lines(a, axes, cnp.PyArray_TYPE(a))
    cnp.PyArray_CopyInto(copy, a)
    return copy


cdef bint is_converted_repeatedly(cnp.ndarray x, uint64_t axes, int number) noexcept:
    """Each pass over a long row would stage it again, so it is better converted into the result."""
    cdef Py_ssize_t length = 1
    cdef bint has_runs = False
    cdef int axis
    for axis in range(x.ndim):
        length *= x.shape[axis] if axes >> axis & 1 else 1
        has_runs |= x.strides[axis] == cnp.PyArray_ITEMSIZE(x)
    return length > LONG_ROW and not (has_runs and cnp.PyArray_TYPE(x) == number)


cdef cnp.ndarray empty_reduced(cnp.ndarray x, uint64_t axes, bint keepdims, int number):
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef int axis, ndim = 0
    for axis in range(x.ndim):
        if keepdims or not axes >> axis & 1:
            shape[ndim] = 1 if axes >> axis & 1 else x.shape[axis]
            ndim += 1
    return empty_result(ndim, shape, number)


cdef fa_status run_next_rows(void *context) noexcept nogil:
    cdef fa_rows_args *args = <fa_rows_args *>context
    cdef fa_status status = fastact.rows(args)
    if args.labels:
        args.labels += args.x.batches * args.x.rows
    return status


cdef int run(
    fa_rows_args *args, uint64_t axes, cnp.ndarray x, cnp.ndarray y, cnp.ndarray where,
    cnp.ndarray out, cnp.ndarray reduced,
) except -1:
    cdef PyObject *arrays[OPERANDS]
    cdef fa_array *views[OPERANDS]
    cdef dimension line
    cdef dimension kept[MAX_DIMS + 2]
    cdef cnp.ndarray a
    cdef fa_status status
    cdef int i
    arrays[:] = [
        <PyObject *>x, <PyObject *>y, <PyObject *>where, <PyObject *>out, <PyObject *>reduced
    ]
    views[:] = [&args.x, &args.y, &args.where, &args.out, &args.reduced]
    memset(kept, 0, 2 * sizeof(dimension))
    kept[0].size = kept[1].size = 1
    cdef int count = kept_dimensions(arrays, axes, args.labels != NULL, &line, kept + 2)
    cdef dimension *batches = kept + count
    cdef dimension *rows = batches + 1
    for i in range(OPERANDS):
        a = <cnp.ndarray>arrays[i]
        if a is not None:
            views[i][0] = fa_array(
                cnp.PyArray_DATA(a), type_of(a), batches.size, rows.size,
                1 if i == REDUCED else line.size, batches.strides[i], rows.strides[i],
                line.strides[i],
            )
    if count <= 2 and batches.size * rows.size * line.size < SMALL_CALL:
        status = fastact.rows(args)
    else:
        with nogil:
            status = run_outer(run_next_rows, args, views, kept + 2, count - 2)
    return checked(status)


def row_function(int function, x, dy, axis, where, temperature, bint keepdims, out):
    """The body of softmax, log_softmax, logsumexp and the two backwards."""
    cdef fa_rows_args args
    memset(&args, 0, sizeof(args))
    cdef bint reduces = function == FA_LOGSUMEXP
    if function >= FA_SOFTMAX_BACKWARD:
        if not (is_plain(x) and is_plain(dy) and cnp.PyArray_SAMESHAPE(x, dy)):
            x, dy = _arrays.matching_pair(x, "p" if function == FA_SOFTMAX_BACKWARD else "logp", dy)
    elif where is not None or not is_plain(x):
        x, where = _arrays.with_inclusion(x, where)
    if type(temperature) is not float or not <double>temperature > 0:
        temperature = _arrays.valid_temperature(temperature)
    cdef int number = joint_number(x, dy)
    args.function, args.precision, args.temperature = function, precision_of(number), temperature
    cdef uint64_t axes = axis_set(axis, (<cnp.ndarray>x).ndim)

    cdef cnp.ndarray result = None
    if reduces:
        result = empty_reduced(x, axes, keepdims, number)
    if out is not None:
        if not (
            is_plain(out) and is_writable_float(out) and cnp.PyArray_ISWRITEABLE(out)
            and cnp.PyArray_SAMESHAPE(out, result if reduces else x)
        ):
            _arrays.check_out(out, np.shape(result if reduces else x))
        if not reduces and is_writable_float(out) and spans_one_line(out, axes):
            result = out
    cdef cnp.ndarray given = x
    x = input_for(x, axes, None if reduces else result)
    if result is None:
        if x is not given and is_writable_float(x) and cnp.PyArray_TYPE(x) == number:
            result = x
        else:
            result = empty_like(x, number)
            if not spans_one_line(result, axes):
                result = empty_with_lines(x, axes, number)
    cdef bint is_free = out is None or (
        dy is None and where is None and not may_overlap(x, result)
        and cnp.PyArray_TYPE(result) == number
    )
    if is_free and not reduces and result is not x and number != cnp.NPY_FLOAT16:
        if is_converted_repeatedly(x, axes, number):
            cnp.PyArray_CopyInto(result, x)
            x = result
    run(
        &args, axes, x, input_for(dy, axes, result), input_for(where, axes, result),
        None if reduces else result, result if reduces else None,
    )
    if out is None:
        return unwrapped(result)
    if result is not out:
        cnp.PyArray_CopyInto(out, result)
    return out


def cross_entropy(
    cnp.ndarray logits, const int64_t[::1] labels, cnp.ndarray targets, double target_tolerance,
    double label_smoothing, ignore_index, bint with_grad,
):
    """Return (losses, gradient or None), or None if a label or a row of targets is invalid."""
    cdef fa_rows_args args
    memset(&args, 0, sizeof(args))
    cdef int number = result_number(logits)
    cdef int64_t ignored
    cdef uint64_t axes = <uint64_t>1 << (logits.ndim - 1)
    args.function, args.precision = FA_CROSS_ENTROPY, precision_of(number)
    args.label_smoothing, args.target_tolerance = label_smoothing, target_tolerance
    if labels is not None:
        args.labels = &labels[0]
    if ignore_index is not None:
        ignored = ignore_index
        args.ignored_label = &ignored
    cdef cnp.ndarray losses = empty_reduced(logits, axes, False, number)
    cdef cnp.ndarray grad = empty_like(logits, number) if with_grad else None
    if run(&args, axes, logits, targets, None, grad, losses):
        return None
    return unwrapped(losses), grad
