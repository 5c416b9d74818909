"""Products with Theta: prediction from packed weights, and the fused loss and gradient."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastact._results cimport empty_result
from fastact._views cimport (
    SMALL_CALL, checked, column_of, features_of, is_plain, is_writable_float, matrix_of,
    may_overlap, precision_of, result_number,
)
from fastact.c_api cimport (
    FA_BEST, FA_F32, FA_F64, FA_LOG_PROBABILITIES, FA_NOT_FINITE, FA_PROBABILITIES, FA_SCORES,
    FA_TOP, FA_UNIT_LINEAR, FA_UNIT_SIGMOID, FA_UNIT_SOFTMAX, fa_import, fa_loss_and_grad_args,
    fa_pack_args, fa_predict_args, fa_status, fa_type, fa_weights, fastact,
)

import numpy as np

from fastact import _arrays, _features

cnp.import_array()
fa_import()

UNITS = {"softmax": FA_UNIT_SOFTMAX, "sigmoid": FA_UNIT_SIGMOID, "linear": FA_UNIT_LINEAR}
SCORES = FA_SCORES
PROBABILITIES = FA_PROBABILITIES
LOG_PROBABILITIES = FA_LOG_PROBABILITIES
BEST = FA_BEST
TOP = FA_TOP


cdef class Layer:
    """Theta and a unit. It packs the weights once for each kind of X that it meets.

    It computes in `dtype`, or in X's precision if that is None. A layer that `serves` refuses
    scores that are not finite, and gives a lone sigmoid's results for both its classes. One that
    does not, or whose `bias` is given apart from theta, is for a single call.
    """

    cdef cnp.ndarray theta, bias
    cdef Py_ssize_t k, n
    cdef int unit
    cdef fa_type precision
    cdef bint serves, is_for_one_call
    cdef fa_weights *packed[2][2]

    def __cinit__(self, cnp.ndarray theta, unit, dtype, bint serves, cnp.ndarray bias=None):
        self.theta, self.bias, self.unit = theta, bias, UNITS[unit]
        self.k, self.n = theta.shape[0], theta.shape[1] - (bias is None)
        self.precision = -1 if dtype is None else precision_of(np.dtype(dtype).num)
        self.serves, self.is_for_one_call = serves, not serves or bias is not None

    def __dealloc__(self):
        cdef int i
        for i in range(4):
            fastact.free(self.packed[i // 2][i % 2])

    cdef const fa_weights *weights(
        self, fa_type precision, bint sparse, Py_ssize_t one_use_rows
    ) except NULL:
        cdef fa_weights *fresh = NULL
        cdef fa_pack_args args
        cdef fa_status status
        if self.packed[precision][sparse] == NULL:
            args = fa_pack_args(
                precision, matrix_of(self.theta), sparse, &fresh, one_use_rows, column_of(self.bias)
            )
            with nogil:
                status = fastact.pack(&args)
            checked(status)
            if self.packed[precision][sparse] == NULL:
                self.packed[precision][sparse] = fresh
            else:  # another thread got there first
                fastact.free(fresh)
        return self.packed[precision][sparse]

    cdef int run(self, fa_predict_args *args, fa_type precision) except -1:
        cdef fa_status status
        if not self.k:
            return 0
        args.precision = precision
        args.weights = self.weights(
            precision, args.x.indptr != NULL, args.x.values.rows if self.is_for_one_call else 0
        )
        if args.x.values.rows * self.k * (self.n + 1) < 16 * SMALL_CALL:
            status = fastact.predict(args)
        else:
            with nogil:
                status = fastact.predict(args)
        return checked(status)

    cdef Layer narrowed(self, columns):
        """The same layer for a few of the features, which spares packing the rest."""
        bias = self.theta[:, -1] if self.bias is None else self.bias
        return Layer(self.theta[:, columns], "linear", None, False, bias)

    def apply(self, X, int result, out=None, Py_ssize_t count=0):
        """Compute one kind of result for a row, a matrix or a Csr.

        BEST gives class indices, and TOP gives `count` of them with their probabilities.
        """
        if not (is_plain(X) and 1 <= (<cnp.ndarray>X).ndim <= 2):
            X = _features.as_features(X, allow_one_row=True)
        cdef fa_predict_args args
        memset(&args, 0, sizeof(args))
        args.x = features_of(X)
        if args.x.values.cols != self.n:
            _features.refuse_width(args.x.values.cols, self.n)
        cdef bint is_dense = args.x.indptr == NULL
        cdef cnp.ndarray stored = X if is_dense else X.data
        cdef int number = result_number(stored) if is_dense else X.result_dtype.num
        cdef int ndim = 1 if is_dense and stored.ndim == 1 else 2
        cdef cnp.npy_intp shape[2]
        args.two_classes = (
            self.k == 1 and self.serves and self.unit == FA_UNIT_SIGMOID and result != FA_SCORES
        )
        shape[:] = [args.x.values.rows, count if result == FA_TOP else self.k + args.two_classes]
        cdef cnp.npy_intp *result_shape = shape + 2 - ndim

        cdef cnp.ndarray values = None, indices = None
        if out is not None:
            if not (
                is_plain(out) and is_writable_float(out) and cnp.PyArray_ISWRITEABLE(out)
                and (<cnp.ndarray>out).ndim == ndim
                and cnp.PyArray_CompareLists((<cnp.ndarray>out).shape, result_shape, ndim)
            ):
                _arrays.check_out(out, (shape[0], shape[1])[2 - ndim:])
            if is_writable_float(out) and not (
                may_overlap(out, stored) or may_overlap(out, self.theta)
            ):
                values = out
        if values is None and result != FA_BEST:
            values = empty_result(ndim, result_shape, number)
        if result >= FA_BEST:
            indices = empty_result(ndim - (result == FA_BEST), result_shape, cnp.NPY_INT64)
            args.indices = <int64_t *>cnp.PyArray_DATA(indices)
        args.unit, args.result, args.require_finite = self.unit, result, self.serves
        args.out = matrix_of(values)

        cdef fa_type precision = precision_of(number) if self.precision < 0 else self.precision
        cdef Layer layer = self
        if self.is_for_one_call and not is_dense and X.is_nearly_empty(self.k):
            X.check_indices()
            used, compact = X.without_empty_columns()
            layer, args.x = self.narrowed(used), features_of(compact)
        cdef fa_status status = layer.run(&args, precision)
        if status == FA_NOT_FINITE and precision == FA_F32:  # finite rows may merely overflow
            status = layer.run(&args, FA_F64)
        if status:
            _features.check_values(X)
            raise ValueError("X is so large that its scores overflow float64")
        if out is not None and values is not out:
            cnp.PyArray_CopyInto(out, values)
        if result == FA_TOP:
            return indices, values
        return indices if result == FA_BEST else values if out is None else out


def fused_gradient(
    cnp.ndarray theta, X, cnp.ndarray grad, unit, bint in_float64, const int64_t[::1] labels,
    cnp.ndarray y, double target_tolerance, cnp.ndarray sample_weight, double l2,
    const double[::1] center=None, bint far_center=False, bint hessian_product=False,
):
    """Fill `grad` and return the loss, or None if the data was refused. Shapes must match."""
    cdef double loss = 0
    cdef const int64_t *first_label = NULL
    cdef const double *first_mean = NULL
    if labels is not None:
        first_label = &labels[0]
    if center is not None:
        first_mean = &center[0]
    cdef fa_loss_and_grad_args args = fa_loss_and_grad_args(
        FA_F64 if in_float64 else FA_F32, UNITS[unit], matrix_of(theta), matrix_of(grad),
        features_of(X), first_label, matrix_of(y), target_tolerance,
        column_of(sample_weight), first_mean, far_center, l2, hessian_product, &loss,
    )
    cdef fa_status status
    with nogil:
        status = fastact.loss_and_grad(&args)
    return None if checked(status) else loss
