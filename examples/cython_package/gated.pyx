"""A package's own kernels, built on fastact's with the GIL released and nothing to link."""

from fastact.c_api cimport FA_SIGMOID, FA_SOFTMAX, activation, fa_import, fa_status, row_function

import numpy as np

fa_import()


def swish(const float[::1] x):
    """x · sigmoid(x)"""
    cdef float[::1] out = np.empty(x.shape[0], np.float32)
    cdef Py_ssize_t i
    if x.shape[0]:
        with nogil:
            activation(FA_SIGMOID, &x[0], &out[0], x.shape[0])
            for i in range(x.shape[0]):
                out[i] *= x[i]
    return out.base


def normalise(double[:, ::1] scores):
    """Replace each row with its softmax."""
    cdef double *data = &scores[0, 0]
    cdef fa_status status
    with nogil:
        status = row_function(FA_SOFTMAX, data, data, scores.shape[0], scores.shape[1])
    if status:
        raise MemoryError
