"""Ways to hold an array's values in unusual memory."""

import ctypes
import mmap

import numpy as np


def clean(array):
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _filled(view, array):
    view[...] = array
    return view


def _inside_larger(array, shape, index):
    poison = np.nan if array.dtype.kind == "f" else 99
    return _filled(np.full(shape, poison, array.dtype)[index], array)


def strided(array):
    every_other = (slice(None, None, 2),) * array.ndim
    return _inside_larger(array, [2 * size for size in array.shape], every_other)


def padded(array):
    return _inside_larger(array, [size + 3 for size in array.shape], (slice(1, -2),) * array.ndim)


def unaligned(array):
    return _filled(np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), 1), array)


def record_field(array):
    """Strides that are no multiple of the item size."""
    return _filled(np.zeros(array.shape, [("value", array.dtype), ("tag", "u1")])["value"], array)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


WRITABLE_LAYOUTS = {
    "strided": strided,
    "padded": padded,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "fortran": lambda array: array.copy("F"),
    "unaligned": unaligned,
    "record field": record_field,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}
LAYOUTS = WRITABLE_LAYOUTS | {
    "read-only": read_only,
    "broadcast": lambda array: np.broadcast_to(array[:1], array.shape),
}


def guarded(array, side, order="C"):
    """A copy whose "start" or "end" touches a page that faults on any access."""
    page = mmap.PAGESIZE
    body = -(-array.nbytes // page) * page
    memory = mmap.mmap(-1, body + 2 * page)
    base = np.frombuffer(memory, np.uint8).ctypes.data
    mprotect = ctypes.CDLL(None).mprotect
    for address in (base, base + page + body):
        assert mprotect(ctypes.c_void_p(address), ctypes.c_size_t(page), 0) == 0
    offset = page if side == "start" else page + body - array.nbytes
    return _filled(np.ndarray(array.shape, array.dtype, memory, offset, order=order), array)
