"""The activations as NumPy ufuncs."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.pycapsule cimport PyCapsule_New
from libc.string cimport memcpy, memset

from fastact._elementwise cimport map_arrays
from fastact._results cimport empty_like
from fastact._views cimport is_plain, is_writable_float, joint_number, overwrites
from fastact.c_api cimport (
    FA_F16, FA_F32, FA_F64, fa_array, fa_import, fa_map_args, fa_type, fa_type_size, fastact,
)

import numpy as np

from fastact._arrays import as_numbers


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


cdef inline bint is_plain_like(PyObject *a, PyObject *first) noexcept:
    return is_plain(<object>a) and cnp.PyArray_SAMESHAPE(<cnp.ndarray>a, <cnp.ndarray>first)


cdef inline bint can_receive(cnp.ndarray out, cnp.ndarray x, cnp.ndarray dy) noexcept:
    return (
        is_writable_float(out)
        and cnp.PyArray_TYPE(out) == joint_number(x, dy)
        and cnp.PyArray_ISWRITEABLE(out)
        and cnp.PyArray_ISONESEGMENT(out)
        and not (overwrites(out, x) or overwrites(out, dy))
    )


cdef inline bint holds_objects(object a) except -1:
    """Whether NumPy may see Python objects where there are numbers."""
    if cnp.PyArray_CheckExact(a):
        return cnp.PyArray_TYPE(<cnp.ndarray>a) == cnp.NPY_OBJECT
    return type(a) in (list, tuple) or (type(a) is int and a.bit_length() > 63)


cdef object call_converted(ufunc, PyObject **given, Py_ssize_t inputs, bint has_out):
    arguments = [
        as_numbers(<object>given[i], "dy" if i else "x")
        if holds_objects(<object>given[i]) else <object>given[i]
        for i in range(inputs)
    ]
    return ufunc(*arguments, out=<object>given[inputs]) if has_out else ufunc(*arguments)


cdef object call_quickly(
    PyUFuncObject *ufunc, PyObject **given, size_t flagged, PyObject *keywords
):
    """Skip NumPy's dispatch for plain arrays of one shape. It outweighs a small call, and cuts a
    large one that needs converting into pieces too small for threads."""
    cdef Py_ssize_t inputs = ufunc.nin, count = PyVectorcall_NARGS(flagged), i
    cdef bint has_out = keywords != NULL and <object>keywords == ("out",)
    if count != inputs or (keywords != NULL and not has_out):
        return numpy_call(ufunc, given, flagged, keywords)
    for i in range(inputs):
        if holds_objects(<object>given[i]):
            return call_converted(<object>ufunc, given, inputs, has_out)
    for i in range(inputs + has_out):
        if not is_plain_like(given[i], given[0]):
            return numpy_call(ufunc, given, flagged, keywords)
    cdef cnp.ndarray x = <cnp.ndarray>given[0]
    cdef cnp.ndarray dy = <cnp.ndarray>given[1] if inputs == 2 else None
    if not x.ndim or (has_out and not can_receive(<cnp.ndarray>given[inputs], x, dy)):
        return numpy_call(ufunc, given, flagged, keywords)
    cdef cnp.ndarray out = (
        <cnp.ndarray>given[inputs] if has_out else empty_like(x, joint_number(x, dy))
    )
    map_arrays((<loop_choice *>ufunc.data[0]).function, x, dy, out, None)
    return out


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
