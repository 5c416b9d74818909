cimport numpy as cnp


cdef int map_arrays(
    int function, cnp.ndarray x, cnp.ndarray y, cnp.ndarray out, cnp.ndarray grad
) except -1
