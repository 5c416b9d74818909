# fastact's kernels for other Cython modules. Add fastact.get_include() to the include path, and
# call fa_import() once when the module loads. fastact.h describes each field.

from cython cimport floating
from libc.stdint cimport int64_t
from libc.string cimport memset


cdef extern from "fastact_python.h" nogil:
    ctypedef int fa_status
    ctypedef int fa_type

    enum:
        FA_ABI_VERSION, FA_MAX_THREADS
        FA_OK, FA_NO_MEMORY, FA_BAD_TARGET, FA_BAD_INDEX, FA_NOT_FINITE, FA_BAD_ARGUMENT
        FA_F32, FA_F64, FA_F16, FA_BOOL, FA_SWAPPED
        FA_I8, FA_U8, FA_I16, FA_U16, FA_I32, FA_U32, FA_I64, FA_U64
        FA_RELU, FA_HARD_TANH, FA_TANH, FA_SIGMOID, FA_SOFTPLUS, FA_LOG_SIGMOID
        FA_BINARY_CROSS_ENTROPY, FA_SQUARED_ERROR
        FA_SOFTMAX, FA_LOG_SOFTMAX, FA_LOGSUMEXP, FA_CROSS_ENTROPY
        FA_SOFTMAX_BACKWARD, FA_LOG_SOFTMAX_BACKWARD
        FA_UNIT_SOFTMAX, FA_UNIT_SIGMOID, FA_UNIT_LINEAR
        FA_SCORES, FA_PROBABILITIES, FA_LOG_PROBABILITIES, FA_BEST, FA_TOP

    ctypedef struct fa_array:
        void *data
        fa_type type
        Py_ssize_t batches, rows, cols
        Py_ssize_t batch_stride, row_stride, col_stride

    ctypedef struct fa_features:
        fa_array values
        const void *indptr
        const void *indices
        fa_type index_type
        Py_ssize_t nnz

    ctypedef struct fa_weights:
        pass

    ctypedef struct fa_map_args:
        fa_type precision
        int function
        fa_array x, y, out, grad

    ctypedef struct fa_rows_args:
        fa_type precision
        int function
        fa_array x, y, out, reduced, where
        double temperature
        const int64_t *labels
        const int64_t *ignored_label
        double label_smoothing, target_tolerance

    ctypedef struct fa_pack_args:
        fa_type precision
        fa_array theta
        int sparse
        fa_weights **packed
        Py_ssize_t one_use_rows
        fa_array bias

    ctypedef struct fa_predict_args:
        fa_type precision
        const fa_weights *weights
        fa_features x
        int unit, result, require_finite
        fa_array out
        int64_t *indices
        int two_classes

    ctypedef struct fa_loss_and_grad_args:
        fa_type precision
        int unit
        fa_array theta, grad
        fa_features x
        const int64_t *labels
        fa_array y
        double target_tolerance
        fa_array sample_weight
        const double *center
        int far_center
        double l2
        int hessian_product
        double *loss

    ctypedef struct fa_api:
        int abi_version
        fa_status (*map)(const fa_map_args *args) noexcept nogil
        fa_status (*rows)(const fa_rows_args *args) noexcept nogil
        fa_status (*pack)(const fa_pack_args *args) noexcept nogil
        fa_status (*predict)(const fa_predict_args *args) noexcept nogil
        fa_status (*loss_and_grad)(const fa_loss_and_grad_args *args) noexcept nogil
        void (*free)(void *memory) noexcept nogil
        const char *(*backend)() noexcept nogil
        int (*get_num_threads)() noexcept nogil
        fa_status (*set_num_threads)(int count) noexcept nogil

    const fa_api *fastact

    Py_ssize_t fa_type_size(fa_type type) noexcept
    fa_array fa_matrix(const void *data, fa_type type, Py_ssize_t rows, Py_ssize_t cols) noexcept


cdef extern from "fastact_python.h":
    int fa_import() except -1


cdef inline fa_status activation(
    int function, const floating *x, floating *out, Py_ssize_t count
) noexcept nogil:
    """out = f(x), for FA_RELU, FA_SIGMOID and the like."""
    cdef fa_map_args args
    memset(&args, 0, sizeof(args))
    args.precision = FA_F32 if floating is float else FA_F64
    args.function = function
    args.x = fa_matrix(x, args.precision, 1, count)
    args.out = fa_matrix(out, args.precision, 1, count)
    return fastact.map(&args)


cdef inline fa_status row_function(
    int function, const floating *x, floating *out, Py_ssize_t rows, Py_ssize_t cols
) noexcept nogil:
    """FA_SOFTMAX, FA_LOG_SOFTMAX or FA_LOGSUMEXP of each row of a contiguous matrix."""
    cdef fa_rows_args args
    memset(&args, 0, sizeof(args))
    args.precision = FA_F32 if floating is float else FA_F64
    args.function = function
    args.x = fa_matrix(x, args.precision, rows, cols)
    if function == FA_LOGSUMEXP:
        args.reduced = fa_matrix(out, args.precision, rows, 1)
    else:
        args.out = fa_matrix(out, args.precision, rows, cols)
    return fastact.rows(&args)
