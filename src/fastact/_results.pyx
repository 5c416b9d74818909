"""Allocates results. A large one reuses the memory of an earlier one that has been dropped.

malloc hands large blocks straight back to the system, and zeroing fresh pages for the next takes
longer than most kernels do. The arrays still own their data, through NumPy's allocator hook.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.string cimport strcpy


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void *ctx
        void *(*malloc)(void *context, size_t size) noexcept
        void *(*realloc)(void *context, void *data, size_t size) noexcept
        void (*free)(void *context, void *data, size_t size) noexcept

    ctypedef struct PyDataMem_Handler:
        char name[127]
        PyDataMemAllocator allocator

    PyObject *PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)
    object PyArray_NewLikeArray(cnp.ndarray like, cnp.NPY_ORDER order, void *stolen, int subclass)
    void *new_descriptor "PyArray_DescrFromType"(int number)

cdef extern from *:
    """
    #ifndef _WIN32
    #include <sys/mman.h>
    #include <unistd.h>
    #endif

    /* Lets the system take the block's pages whenever it needs them. False if it cannot. */
    static int make_reclaimable(char *block, size_t size) {
    #ifdef MADV_FREE
        size_t page = (size_t)sysconf(_SC_PAGESIZE), skip = -(uintptr_t)block % page;
        return !madvise(block + skip, (size - skip) / page * page, MADV_FREE);
    #else
        return 0;
    #endif
    }
    """
    bint make_reclaimable(char *block, size_t size)

cnp.import_array()

cdef enum:
    LEAST_BYTES = 32 << 20  # glibc reuses smaller blocks itself
    MOST_BYTES = 256 << 20
    SPARES = 2  # a loss and its gradient

ctypedef struct block:
    void *data
    size_t size

# NumPy calls its allocators with the GIL held, which guards these.
cdef block spares[SPARES]
cdef bint one_was_dropped = False, is_recurring = False
cdef PyDataMem_Handler recycling = (
    <PyDataMem_Handler *>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
)[0]
cdef PyDataMemAllocator numpys = recycling.allocator


cdef void *take(void *context, size_t size) noexcept:
    global is_recurring
    cdef block spare
    cdef void *data
    cdef int i
    is_recurring = one_was_dropped
    for i in range(SPARES):
        spare, spares[i].data = spares[i], NULL
        if spare.data != NULL:
            data = numpys.realloc(context, spare.data, size) if size <= spare.size else NULL
            if data != NULL:
                return data
            numpys.free(context, spare.data, spare.size)
    return numpys.malloc(context, size)


cdef void drop(void *context, void *data, size_t size) noexcept:
    """Nothing is kept for a program that has made only one large call."""
    global one_was_dropped
    cdef int i
    one_was_dropped = True
    if is_recurring and LEAST_BYTES <= size <= MOST_BYTES:
        for i in range(SPARES):
            if spares[i].data == NULL and make_reclaimable(<char *>data, size):
                spares[i] = block(data, size)
                return
    numpys.free(context, data, size)


strcpy(recycling.name, "fastact")
recycling.allocator.malloc, recycling.allocator.free = take, drop
cdef object recycling_handler = PyCapsule_New(&recycling, "mem_handler", NULL)


cdef inline object start_recycling(int ndim, const cnp.npy_intp *shape, int number):
    """Return the allocator to put back, or None if the size or the user's own rules this out."""
    cdef double size = 2 if number == cnp.NPY_FLOAT16 else 4 if number == cnp.NPY_FLOAT else 8
    cdef int axis
    for axis in range(ndim):
        size *= shape[axis]
    if size < LEAST_BYTES or PyDataMem_GetHandler() is not <object>PyDataMem_DefaultHandler:
        return None
    return PyDataMem_SetHandler(recycling_handler)


cdef cnp.ndarray empty_result(int ndim, cnp.npy_intp *shape, int number):
    usual = start_recycling(ndim, shape, number)
    try:
        return cnp.PyArray_EMPTY(ndim, shape, number, 0)
    finally:
        if usual is not None:
            PyDataMem_SetHandler(usual)


cdef cnp.ndarray empty_like(cnp.ndarray like, int number):
    usual = start_recycling(like.ndim, like.shape, number)
    try:
        return PyArray_NewLikeArray(like, cnp.NPY_KEEPORDER, new_descriptor(number), 0)
    finally:
        if usual is not None:
            PyDataMem_SetHandler(usual)
