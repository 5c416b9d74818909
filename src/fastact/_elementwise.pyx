"""Element-wise activations and losses, over arrays of one shape."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.string cimport memset

from fastact._axes cimport MAX_DIMS, OPERANDS, REDUCED, dimension, kept_dimensions, run_outer
from fastact._results cimport empty_like, unwrapped
from fastact._views cimport SMALL_CALL, checked, precision_of, result_number, type_of
from fastact.c_api cimport (
    FA_BINARY_CROSS_ENTROPY, FA_SQUARED_ERROR, fa_array, fa_import, fa_map_args, fa_status, fastact,
)

cnp.import_array()
fa_import()

BINARY_CROSS_ENTROPY = FA_BINARY_CROSS_ENTROPY
SQUARED_ERROR = FA_SQUARED_ERROR


cdef fa_status run_map(void *args) noexcept nogil:
    return fastact.map(<fa_map_args *>args)


cdef int map_arrays(
    int function, cnp.ndarray x, cnp.ndarray y, cnp.ndarray out, cnp.ndarray grad
) except -1:
    cdef fa_map_args args
    cdef fa_array absent
    cdef PyObject *arrays[OPERANDS]
    cdef fa_array *views[OPERANDS]
    cdef dimension unused
    cdef dimension kept[MAX_DIMS + 2]
    cdef cnp.ndarray a
    cdef fa_status status
    cdef int i
    arrays[:] = [<PyObject *>out, <PyObject *>x, <PyObject *>y, <PyObject *>grad, <PyObject *>None]
    views[:] = [&args.out, &args.x, &args.y, &args.grad, &absent]
    args.precision, args.function = precision_of(cnp.PyArray_TYPE(out)), function
    memset(kept, 0, 2 * sizeof(dimension))
    kept[0].size = kept[1].size = 1
    cdef int count = kept_dimensions(arrays, 0, False, &unused, kept + 2)
    cdef dimension *rows = kept + count
    cdef dimension *cols = rows + 1
    for i in range(2, count):  # a longer axis makes fewer, larger calls
        if rows.size * cols.size < SMALL_CALL and kept[i].size > rows.size:
            kept[i], rows[0] = rows[0], kept[i]
    absent.data = NULL
    for i in range(REDUCED):
        a = <cnp.ndarray>arrays[i]
        views[i][0] = fa_array(NULL, 0, 0, 0, 0, 0, 0, 0) if a is None else fa_array(
            cnp.PyArray_DATA(a), type_of(a), 1, rows.size, cols.size, 0, rows.strides[i],
            cols.strides[i],
        )
    if count <= 2 and rows.size * cols.size < SMALL_CALL:
        status = fastact.map(&args)
    else:
        with nogil:
            status = run_outer(run_map, &args, views, kept + 2, count - 2)
    return checked(status)


def element_loss(int function, cnp.ndarray z, cnp.ndarray y, bint with_grad):
    """Return (losses, gradient or None), or None if a target is invalid. Shapes must match."""
    cdef cnp.ndarray loss = empty_like(z, result_number(z))
    cdef cnp.ndarray grad = empty_like(z, result_number(z)) if with_grad else None
    if map_arrays(function, z, y, loss, grad):
        return None
    return unwrapped(loss), unwrapped(grad)
