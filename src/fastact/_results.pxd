# The arrays that fastact returns.

cimport numpy as cnp


cdef extern from "numpy/arrayobject.h":
    object PyArray_ToScalar(void *data, cnp.ndarray a)


cdef cnp.ndarray empty_result(int ndim, cnp.npy_intp *shape, int number)
cdef cnp.ndarray empty_like(cnp.ndarray like, int number)


cdef inline object unwrapped(cnp.ndarray a):
    """A scalar in place of a 0-d array, as NumPy's functions give."""
    return a if a is None or a.ndim else PyArray_ToScalar(cnp.PyArray_DATA(a), a)
