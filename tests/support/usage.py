"""Read and limit what the current process uses, on Linux."""

import os
import resource
from contextlib import contextmanager
from pathlib import Path


def thread_count():
    return len(os.listdir("/proc/self/task"))


def _memory_field(index):
    return int(Path("/proc/self/statm").read_text().split()[index]) * resource.getpagesize()


def resident_bytes():
    return _memory_field(1)


@contextmanager
def memory_headroom(size):
    """Let the address space grow by `size` bytes at most."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (_memory_field(0) + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
