"""Replaces a file all at once, or not at all."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` if the block succeeds."""
    target = os.path.realpath(os.fsdecode(path))
    earlier = None
    with contextlib.suppress(FileNotFoundError):
        earlier = os.stat(target)
    if earlier is not None:
        _check_replaceable(target, earlier)
    elif not os.path.isdir(os.path.dirname(target)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    mode = 0o666 if earlier is None else stat.S_IMODE(earlier.st_mode)
    draft = os.path.join(os.path.dirname(target), f".fastact-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if earlier is not None and sys.platform != "win32":
                with contextlib.suppress(OSError):  # only root may give a file away
                    os.fchown(file.fileno(), earlier.st_uid, earlier.st_gid)
                os.fchmod(file.fileno(), mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def _check_replaceable(target: str, status: os.stat_result) -> None:
    """A rename ignores the target's kind and permissions, which a plain write would respect."""
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), target)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"path {target!r} is not a regular file")
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), target)
