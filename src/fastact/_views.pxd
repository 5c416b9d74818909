# NumPy arrays as the C core sees them. Arrays of the user's own type and layout are described
# through NumPy's C API, because a memoryview needs a fixed type and costs more than a small call.

cimport numpy as cnp
from libc.string cimport memcmp

from fastact.c_api cimport (
    FA_BAD_ARGUMENT, FA_BOOL, FA_F16, FA_F32, FA_F64, FA_I8, FA_I16, FA_I32, FA_I64, FA_NO_MEMORY,
    FA_SWAPPED, fa_array, fa_features, fa_status, fa_type,
)


cdef enum:
    # Under this many entries, releasing the GIL would cost more than the work.
    SMALL_CALL = 2048


cdef inline fa_type type_of(cnp.ndarray a) noexcept:
    """The C core's name for the array's type, or -1."""
    cdef int number = cnp.PyArray_TYPE(a), size = cnp.PyArray_ITEMSIZE(a)
    cdef fa_type found
    if number == cnp.NPY_FLOAT:
        found = FA_F32
    elif number == cnp.NPY_DOUBLE:
        found = FA_F64
    elif number == cnp.NPY_FLOAT16:
        found = FA_F16
    elif number == cnp.NPY_BOOL:
        found = FA_BOOL
    elif cnp.PyTypeNum_ISINTEGER(number):
        found = FA_I8 if size == 1 else FA_I16 if size == 2 else FA_I32 if size == 4 else FA_I64
        found += cnp.PyTypeNum_ISUNSIGNED(number)
    else:
        return -1
    return found if cnp.PyArray_ISNOTSWAPPED(a) else found | FA_SWAPPED


cdef inline bint is_plain(object a) noexcept:
    return cnp.PyArray_CheckExact(a) and type_of(<cnp.ndarray>a) >= 0


cdef inline int result_number(cnp.ndarray a) noexcept:
    """Floats keep their type; all else gives float64."""
    cdef int number = cnp.PyArray_TYPE(a)
    return number if number == cnp.NPY_FLOAT or number == cnp.NPY_FLOAT16 else cnp.NPY_DOUBLE


cdef inline int joint_number(cnp.ndarray a, cnp.ndarray b) noexcept:
    """The wider of the two result types. `b` may be None."""
    cdef int first = result_number(a), second = first if b is None else result_number(b)
    if first == second:
        return first
    return cnp.NPY_DOUBLE if first == cnp.NPY_DOUBLE or second == cnp.NPY_DOUBLE else cnp.NPY_FLOAT


cdef inline fa_type precision_of(int number) noexcept:
    return FA_F64 if number == cnp.NPY_DOUBLE else FA_F32


cdef inline bint is_writable_float(cnp.ndarray a) noexcept:
    return 0 <= type_of(a) <= FA_F16


cdef inline fa_array matrix_of(cnp.ndarray a) noexcept:
    """A matrix, or a vector as one row. None gives an absent array."""
    if a is None:
        return fa_array(NULL, 0, 0, 0, 0, 0, 0, 0)
    cdef int ndim = a.ndim
    return fa_array(
        cnp.PyArray_DATA(a),
        type_of(a),
        a.shape[0] if ndim == 3 else 1,
        a.shape[ndim - 2] if ndim > 1 else 1,
        a.shape[ndim - 1] if ndim else 1,
        a.strides[0] if ndim == 3 else 0,
        a.strides[ndim - 2] if ndim > 1 else 0,
        a.strides[ndim - 1] if ndim else 0,
    )


cdef inline fa_array column_of(cnp.ndarray a) noexcept:
    cdef fa_array row = matrix_of(a)
    return fa_array(row.data, row.type, 1, row.cols, 1, 0, row.col_stride, 0)


cdef inline fa_features features_of(object X) except *:
    """A plain array, or a Csr from fastact._sparse."""
    if cnp.PyArray_Check(X):
        return fa_features(matrix_of(X), NULL, NULL, 0, 0)
    cdef cnp.ndarray data = X.data, indices = X.indices, indptr = X.indptr
    cdef fa_array values = matrix_of(data)
    values.rows, values.cols = X.shape
    return fa_features(
        values, cnp.PyArray_DATA(indptr), cnp.PyArray_DATA(indices), type_of(indices), data.shape[0]
    )


cdef inline void memory_bounds(cnp.ndarray a, char **low, char **high) noexcept:
    cdef Py_ssize_t reach
    cdef int axis
    low[0] = cnp.PyArray_BYTES(a)
    high[0] = low[0] + cnp.PyArray_ITEMSIZE(a)
    for axis in range(a.ndim):
        reach = (a.shape[axis] - 1) * a.strides[axis]
        (low if reach < 0 else high)[0] += reach


cdef inline bint may_overlap(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef char *bounds[4]
    memory_bounds(a, &bounds[0], &bounds[1])
    memory_bounds(b, &bounds[2], &bounds[3])
    return bounds[0] < bounds[3] and bounds[2] < bounds[1]


cdef inline bint overwrites(cnp.ndarray written, cnp.ndarray read) noexcept:
    """Whether the two share memory other than entry for entry. Either may be None."""
    return written is not None and read is not None and may_overlap(read, written) and not (
        cnp.PyArray_DATA(read) == cnp.PyArray_DATA(written)
        and type_of(read) == type_of(written)
        and cnp.PyArray_SAMESHAPE(read, written)
        and not memcmp(read.strides, written.strides, read.ndim * sizeof(cnp.npy_intp))
    )


cdef inline int checked(fa_status status) except -1:
    """Raises for what is never the data's fault, and hands back the rest."""
    if status & FA_NO_MEMORY:
        raise MemoryError("fastact could not allocate its working memory")
    if status & FA_BAD_ARGUMENT:
        raise SystemError("fastact's C core refused its arguments")
    return status
