# From arrays of any number of dimensions to the few that a kernel takes.

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from fastact.c_api cimport fa_array, fa_status


cdef enum:
    MAX_DIMS = 64
    OPERANDS = 5  # any but the first may be None
    REDUCED = 4  # the one that lacks a row's axes

ctypedef struct dimension:
    Py_ssize_t size
    Py_ssize_t strides[OPERANDS]

ctypedef fa_status (*kernel)(void *args) noexcept nogil


cdef inline int kept_dimensions(
    PyObject **arrays, uint64_t axes, bint in_c_order, dimension *line, dimension *kept
) noexcept:
    """Describe a row along `axes`, and the other axes from the first array's outermost in, merged
    where they can be. Return how many of those are left."""
    cdef cnp.ndarray x = <cnp.ndarray>arrays[0], a
    cdef int count = 0, reduced_axis = 0, axis, i, at
    cdef dimension found
    memset(line, 0, sizeof(dimension))
    line.size = 1
    for axis in range(x.ndim):
        found.size = x.shape[axis]
        for i in range(OPERANDS):
            a = <cnp.ndarray>arrays[i]
            if a is None or (i == REDUCED and axes >> axis & 1):
                found.strides[i] = 0
            else:
                found.strides[i] = a.strides[axis if a.ndim == x.ndim else reduced_axis]
        reduced_axis += not axes >> axis & 1
        if found.size != 1 and axes >> axis & 1:
            found.size *= line.size
            line[0] = found
        elif found.size != 1:
            at = count
            while at and not in_c_order:
                if llabs(kept[at - 1].strides[0]) >= llabs(found.strides[0]):
                    break
                kept[at] = kept[at - 1]
                at -= 1
            kept[at] = found
            count += 1
    at = 0
    for axis in range(1, count):
        for i in range(OPERANDS):
            if kept[at].strides[i] != kept[axis].strides[i] * kept[axis].size:
                at += 1
                break
        else:
            kept[axis].size *= kept[at].size
        kept[at] = kept[axis]
    return at + 1 if count else 0


cdef inline fa_status run_outer(
    kernel run, void *args, fa_array **views, const dimension *outer, int count
) noexcept nogil:
    """Loop over the dimensions that the C core has no room for."""
    cdef fa_status status = 0
    cdef int i
    if count <= 0:
        return run(args)
    for _ in range(outer.size):
        status |= run_outer(run, args, views, outer + 1, count - 1)
        for i in range(OPERANDS):
            if views[i].data:
                views[i].data = <char *>views[i].data + outer.strides[i]
    for i in range(OPERANDS):
        if views[i].data:
            views[i].data = <char *>views[i].data - outer.size * outer.strides[i]
    return status
