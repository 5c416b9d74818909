"""The activations as NumPy ufuncs, and the loop of the element-wise losses."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.pycapsule cimport PyCapsule_New
from libc.string cimport memcpy, memset

from fastact._views cimport (
    SMALL_CALL, checked, empty_result, is_writable_float, matrix_of, precision_of, result_number,
    type_of, unwrapped,
)
from fastact.c_api cimport (
    FA_BINARY_CROSS_ENTROPY, FA_F16, FA_F32, FA_F64, FA_SQUARED_ERROR, fa_array, fa_import,
    fa_map_args, fa_matrix, fa_type, fa_type_size, fastact,
)

import numpy as np


cdef extern from "numpy/ufuncobject.h":
    ctypedef void *vectorcallfunc
    ctypedef struct PyUFuncObject:
        int nin
        void **data
        vectorcallfunc vectorcall
    Py_ssize_t PyVectorcall_NARGS(size_t flagged)
    int PyUFunc_AddPromoter(object ufunc, object dtypes, object promoter) except -1

cdef extern from *:
    """
    #define FA_NAMED(NAME, name) {FA_##NAME, #name, #name "_backward"},
    typedef struct { int function; const char *name, *backward_name; } named_activation;
    static const named_activation ACTIVATIONS[] = {FA_ACTIVATIONS(FA_NAMED){0, NULL, NULL}};
    #define WEAK_INT ((PyObject *)&PyArray_PyLongDType)
    #define WEAK_FLOAT ((PyObject *)&PyArray_PyFloatDType)
    """
    ctypedef struct named_activation:
        int function
        const char *name
        const char *backward_name
    const named_activation *ACTIVATIONS
    PyObject *WEAK_INT
    PyObject *WEAK_FLOAT

cnp.import_array()
cnp.import_ufunc()
fa_import()

BINARY_CROSS_ENTROPY = FA_BINARY_CROSS_ENTROPY
SQUARED_ERROR = FA_SQUARED_ERROR

ctypedef object (*ufunc_call)(PyUFuncObject *, PyObject **, size_t, PyObject *)
cdef ufunc_call numpy_call

cdef enum:
    PIECE = 1024


cdef inline bint clashes(const fa_array *source, const fa_array *out) noexcept nogil:
    """Whether the two lines share memory other than entry for entry."""
    if source.data == NULL or (
        source.data == out.data and source.col_stride == out.col_stride and out.col_stride
    ):
        return False
    cdef Py_ssize_t source_reach = (out.cols - 1) * source.col_stride
    cdef Py_ssize_t out_reach = (out.cols - 1) * out.col_stride
    cdef Py_ssize_t distance = <char *>source.data - <char *>out.data, size = fa_type_size(out.type)
    return (
        distance + min(source_reach, 0) < max(out_reach, 0) + size
        and min(out_reach, 0) < distance + max(source_reach, 0) + size
    )


cdef inline bint feeds_back(const fa_array *source, const fa_array *out) noexcept nogil:
    """Whether results come back as input, as in `reduce` and `accumulate`."""
    return out.col_stride == 0 or <char *>source.data + out.col_stride == <char *>out.data


cdef void map_in_order(fa_map_args *args) noexcept nogil:
    """NumPy skips its defensive copy where working front to back is safe, so this does that."""
    cdef double results[PIECE]
    cdef fa_array out = args.out
    cdef Py_ssize_t size = fa_type_size(out.type), left = out.cols, i
    cdef Py_ssize_t piece = 1 if feeds_back(&args.x, &out) else PIECE
    args.out.data, args.out.col_stride = results, size
    while left:
        args.x.cols = args.y.cols = args.out.cols = piece = min(piece, left)
        fastact.map(args)
        if out.col_stride == size:
            memcpy(out.data, results, piece * size)
        else:
            for i in range(piece):
                memcpy(<char *>out.data + i * out.col_stride, <char *>results + i * size, size)
        left -= piece
        out.data = <char *>out.data + piece * out.col_stride
        args.x.data = <char *>args.x.data + piece * args.x.col_stride
        if args.y.data:
            args.y.data = <char *>args.y.data + piece * args.y.col_stride


ctypedef struct loop_choice:
    int function, inputs
    fa_type type


cdef void ufunc_loop(
    char **data, const cnp.npy_intp *count, const cnp.npy_intp *strides, void *chosen
) noexcept nogil:
    cdef const loop_choice *choice = <const loop_choice *>chosen
    cdef int last = choice.inputs
    cdef fa_map_args args
    args.precision = FA_F64 if choice.type == FA_F64 else FA_F32
    args.function = choice.function
    args.x = fa_array(data[0], choice.type, 1, 1, count[0], 0, 0, strides[0])
    args.y = fa_array(data[1], choice.type, 1, 1, count[0], 0, 0, strides[1])
    args.out = fa_array(data[last], choice.type, 1, 1, count[0], 0, 0, strides[last])
    args.grad = fa_array(NULL, 0, 0, 0, 0, 0, 0, 0)
    if last == 1:
        args.y.data = NULL
    if count[0] > 1 and (clashes(&args.x, &args.out) or clashes(&args.y, &args.out)):
        map_in_order(&args)
    else:
        fastact.map(&args)


FLOAT_DTYPES = [np.dtypes.Float16DType, np.dtypes.Float32DType, np.dtypes.Float64DType]


cdef object float_dtype(object dtype, object name):
    if dtype in FLOAT_DTYPES:
        return dtype
    if not np.issubdtype(dtype.type, np.generic) or np.dtype(dtype.type).kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {dtype.type.__name__}")
    return np.dtypes.Float64DType


cdef int promote(
    PyObject *ufunc, PyObject **given, PyObject **demanded, PyObject **promoted
) except -1:
    """NumPy's own rule would compute small integers in float16."""
    cdef int inputs = (<object>ufunc).nin, i
    found = [
        float_dtype(<object>given[i], "dy" if i else "x")
        for i in range(inputs)
        if given[i] != NULL and given[i] != WEAK_INT and given[i] != WEAK_FLOAT
    ]
    widest = max(found, key=FLOAT_DTYPES.index, default=np.dtypes.Float64DType)
    if demanded[inputs] != NULL:
        widest = <object>demanded[inputs]
    for i in range(inputs + 1):
        promoted[i] = demanded[i] if demanded[i] != NULL else <PyObject *>widest
        Py_INCREF(<object>promoted[i])
    return 0


cdef class LoopTable:
    """What a ufunc points to for as long as it lives."""

    cdef cnp.PyUFuncGenericFunction loops[3]
    cdef loop_choice choices[3]
    cdef void *choice_pointers[3]
    cdef char types[9]
    cdef bytes doc


cdef object call_quickly(
    PyUFuncObject *ufunc, PyObject **given, size_t flagged, PyObject *keywords
):
    """Skip NumPy's dispatch for plain contiguous float arrays, where it outweighs a small call."""
    cdef int inputs = ufunc.nin, i
    if keywords != NULL or PyVectorcall_NARGS(flagged) != inputs:
        return numpy_call(ufunc, given, flagged, keywords)
    for i in range(inputs):
        if not is_packed_like(<object>given[i], <object>given[0]):
            return numpy_call(ufunc, given, flagged, keywords)
    cdef cnp.ndarray x = <cnp.ndarray>given[0]
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(x.ndim, x.shape, cnp.PyArray_TYPE(x), 0)
    cdef cnp.npy_intp count = cnp.PyArray_SIZE(x)
    cdef cnp.npy_intp strides[3]
    cdef char *data[3]
    for i in range(3):
        data[i] = cnp.PyArray_BYTES(<cnp.ndarray>given[i] if i < inputs else out)
        strides[i] = cnp.PyArray_ITEMSIZE(x)
    cdef loop_choice choice = (<loop_choice *>ufunc.data[0])[0]
    choice.type = type_of(x)
    if count < SMALL_CALL:
        ufunc_loop(data, &count, strides, &choice)
    else:
        with nogil:
            ufunc_loop(data, &count, strides, &choice)
    return out


cdef inline bint is_packed_like(object a, object first) noexcept:
    return (
        cnp.PyArray_CheckExact(a)
        and is_writable_float(<cnp.ndarray>a)
        and cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>a)
        and (<cnp.ndarray>a).ndim > 0
        and type_of(<cnp.ndarray>a) == type_of(<cnp.ndarray>first)
        and cnp.PyArray_SAMESHAPE(<cnp.ndarray>a, <cnp.ndarray>first)
    )


cdef object make_ufunc(int function, const char *name, int inputs, str doc):
    global numpy_call
    cdef LoopTable table = LoopTable()
    cdef int i
    table.doc = doc.encode()
    for i, (kind, number) in enumerate(
        [(FA_F16, cnp.NPY_FLOAT16), (FA_F32, cnp.NPY_FLOAT), (FA_F64, cnp.NPY_DOUBLE)]
    ):
        table.loops[i] = <cnp.PyUFuncGenericFunction>ufunc_loop
        table.choices[i] = loop_choice(function, inputs, kind)
        table.choice_pointers[i] = &table.choices[i]
        memset(table.types + i * (inputs + 1), number, inputs + 1)
    Py_INCREF(table)
    ufunc = cnp.PyUFunc_FromFuncAndData(
        table.loops, table.choice_pointers, table.types, 3, inputs, 1, cnp.PyUFunc_None,
        <char *>name, table.doc, 0,
    )
    PyUFunc_AddPromoter(
        ufunc, (None,) * (inputs + 1), PyCapsule_New(<void *>promote, "numpy._ufunc_promoter", NULL)
    )
    numpy_call = <ufunc_call>(<PyUFuncObject *>ufunc).vectorcall
    (<PyUFuncObject *>ufunc).vectorcall = <vectorcallfunc>call_quickly
    return ufunc


def activation_ufuncs(str name, str formula):
    """Make the ufunc of the activation with this name, and that of its backward."""
    cdef const named_activation *found = ACTIVATIONS
    while found.name != NULL and found.name.decode() != name:
        found += 1
    if found.name == NULL:
        raise KeyError(name)
    return (
        make_ufunc(found.function, found.name, 1, f"Compute {formula}, element-wise."),
        make_ufunc(
            found.function, found.backward_name, 2,
            f"Compute dy * {name}'(x), element-wise, from the arguments (x, dy).",
        ),
    )


cdef fa_array lines_of(cnp.ndarray a, bint is_flat, bint by_column) noexcept:
    if a is not None and is_flat:
        return fa_matrix(cnp.PyArray_DATA(a), type_of(a), 1, cnp.PyArray_SIZE(a))
    cdef fa_array lines = matrix_of(a)
    if by_column:
        lines.rows, lines.cols = lines.cols, lines.rows
        lines.row_stride, lines.col_stride = lines.col_stride, lines.row_stride
    return lines


cdef int fill_losses(
    int function, cnp.ndarray z, cnp.ndarray y, cnp.ndarray loss, cnp.ndarray grad
) except -1:
    cdef int status = 0, shared = cnp.PyArray_FLAGS(z) & cnp.PyArray_FLAGS(y)
    cdef bint is_flat = shared & (cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_F_CONTIGUOUS)
    if z.ndim > 2 and not is_flat:
        shortest = np.argmin(np.shape(z))
        for i in range(np.shape(z)[shortest]):
            at = (slice(None),) * shortest + (i,)
            status |= fill_losses(
                function, z[at], y[at], loss[at], None if grad is None else grad[at]
            )
        return status
    cdef bint by_column = z.ndim == 2 and loss.strides[0] < loss.strides[1]
    cdef fa_map_args args = fa_map_args(
        precision_of(cnp.PyArray_TYPE(loss)), function, lines_of(z, is_flat, by_column),
        lines_of(y, is_flat, by_column), lines_of(loss, is_flat, by_column),
        lines_of(grad, is_flat, by_column),
    )
    if cnp.PyArray_SIZE(z) < SMALL_CALL:
        status = fastact.map(&args)
    else:
        with nogil:
            status = fastact.map(&args)
    return checked(status)


def element_loss(int function, cnp.ndarray z, cnp.ndarray y, bint with_grad):
    """Return (losses, gradient or None), or None if a target is invalid. Shapes must match."""
    cdef cnp.ndarray loss = empty_result(z, result_number(z))
    cdef cnp.ndarray grad = empty_result(z, result_number(z)) if with_grad else None
    if fill_losses(function, z, y, loss, grad):
        return None
    return unwrapped(loss), unwrapped(grad)
