"""The model file: an uncompressed NumPy archive, laid out in docs/model-file.md."""

import datetime
import json
import math
import os
import struct
import tokenize
import zipfile
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastact._limits import MAX_CLASSES, MAX_THETA_SIZE
from fastact._replacing import replacing

FORMAT_VERSION = 1
MAX_TEXT_BYTES = 2**28

_Contents = tuple[NDArray[Any], str, NDArray[Any] | None, tuple[str, ...] | None]

# Member name: NumPy dtype kinds, dimensions, most entries, most bytes.
_MEMBERS = {
    "fastact_version": ("i", 0, 1, 8),
    "metadata": ("u", 1, MAX_TEXT_BYTES, MAX_TEXT_BYTES),
    "classes": ("biufUSMm", 1, MAX_CLASSES, MAX_TEXT_BYTES),
    "theta": ("f", 2, MAX_THETA_SIZE, 8 * MAX_THETA_SIZE),
}
_FIRST_MEMBER = "fastact_version.npy"

# NumPy would pickle labels of these dtypes, so they go into the metadata as tagged text.
_TAGGED_DTYPES: dict[str, Any] = {"O": object, "T": np.dtypes.StringDType()}
_LABEL_PARSERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "bytes": bytes.fromhex,
    "bool": lambda text: {"False": False, "True": True}[text],
    "int": lambda text: int(text, 16),
    "float": float.fromhex,
    "date": datetime.date.fromisoformat,
}

# What zipfile, NumPy's header parser and json raise on malformed bytes.
_PARSE_ERRORS = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    EOFError,
    LookupError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class _UnsupportedError(ValueError):
    """A model that may be intact, but that this release does not take."""


def write_archive(
    path: str | os.PathLike[str],
    theta: NDArray[Any],
    unit: str,
    classes: NDArray[Any] | None,
    feature_names: tuple[str, ...] | None,
) -> None:
    """Store a model at `path`, replacing an earlier file only once the new one is whole."""
    metadata: dict[str, object] = {"unit": unit, "feature_names": feature_names, "classes": None}
    plain_classes = np.empty(0, np.uint8)
    if classes is not None and classes.dtype.kind in _TAGGED_DTYPES:
        _check_limits("classes", classes.size, 0)
        labels = [_tag_label(label) for label in classes.tolist()]
        metadata["classes"] = {"dtype": classes.dtype.kind, "labels": labels}
    elif classes is not None:
        metadata["classes"], plain_classes = "array", classes
    # ASCII escapes would fuse two lone surrogates into one character on the way back.
    text = json.dumps(metadata, ensure_ascii=False).encode("utf-8", "surrogatepass")
    members: dict[str, Any] = {
        "fastact_version": np.array(FORMAT_VERSION, "<i8"),
        "metadata": np.frombuffer(text, np.uint8),
        "classes": plain_classes,
        "theta": theta,
    }
    for name, array in members.items():
        _check_member(name, array.shape, array.dtype)
    with replacing(path) as file:
        np.savez(file, **members)


def read_archive(path: str | os.PathLike[str]) -> _Contents:
    """Return (theta, unit, classes, feature_names), or raise a ValueError naming the fault."""
    with open(os.fspath(path), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_contents(archive, size)
        except _UnsupportedError as error:
            raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from None
        except _PARSE_ERRORS as error:
            fault = _diagnose(file, size, error)
            raise ValueError(f"cannot load {os.fspath(path)!r}: {fault}") from error


def _tag_label(label: Any) -> tuple[str, str]:
    if type(label) in (str, np.str_):
        return "str", label
    if type(label) in (bytes, np.bytes_):
        return "bytes", bytes.hex(label)
    if isinstance(label, np.generic) and label.dtype.kind in "biuf":
        label = label.item()
    if type(label) is bool:
        return "bool", str(label)
    if type(label) is int:
        return "int", hex(label)
    if type(label) is float:
        return "float", label.hex()
    if type(label) is datetime.date:
        return "date", label.isoformat()
    raise TypeError(
        f"classes holds the label {label!r} of type {type(label).__name__}, which a model file "
        "cannot store; use str, bytes, bool, int, float or date"
    )


def _check_limits(name: str, entries: int, nbytes: int) -> None:
    *_, max_entries, max_bytes = _MEMBERS[name]
    if entries > max_entries or nbytes > max_bytes:
        raise _UnsupportedError(
            f"{name} is too large: {entries:,} entries in {nbytes:,} bytes, where a model "
            f"file's limit is {max_entries:,} entries and {max_bytes:,} bytes"
        )


def _check_member(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Apply the rules that saving and loading share, so whatever is saved can be loaded."""
    kinds, ndim, *_ = _MEMBERS[name]
    _check_limits(name, math.prod(shape), math.prod(shape) * dtype.itemsize)
    if dtype.kind not in kinds or len(shape) != ndim:
        raise TypeError(f"a model file cannot store {name} of type {dtype} and shape {shape}")


def _read_contents(archive: zipfile.ZipFile, size: int) -> _Contents:
    version = int(_read_member(archive, "fastact_version", size))
    if version > FORMAT_VERSION:
        raise _UnsupportedError(
            f"its format version {version} is newer than version {FORMAT_VERSION}, the latest "
            "that this release reads; upgrade fastact"
        )
    if version < 1 or len(archive.infolist()) != len(_MEMBERS):
        raise ValueError(f"its members do not form a model of format version {version}")
    theta = _read_member(archive, "theta", size)
    plain_classes = _read_member(archive, "classes", size)
    text = _read_member(archive, "metadata", size).tobytes().decode("utf-8", "surrogatepass")
    metadata = json.loads(text)
    unit, names = metadata["unit"], metadata["feature_names"]
    if not isinstance(unit, str) or not isinstance(names, list | None):
        raise ValueError("unit or feature_names has the wrong type")
    if not all(isinstance(name, str) for name in names or ()):
        raise ValueError("a feature name is not text")
    classes = plain_classes if metadata["classes"] == "array" else _untag(metadata["classes"])
    return theta, unit, classes, None if names is None else tuple(names)


def _untag(classes: dict[str, Any] | None) -> NDArray[Any] | None:
    if classes is None:
        return None
    _check_limits("classes", len(classes["labels"]), 0)
    labels = [_LABEL_PARSERS[tag](text) for tag, text in classes["labels"]]
    return np.array(labels, _TAGGED_DTYPES[classes["dtype"]])


def _read_member(archive: zipfile.ZipFile, name: str, size: int) -> NDArray[Any]:
    """Read one array, after checking its declared size against the limits and the file."""
    info = archive.getinfo(f"{name}.npy")
    # Without compression, no member can be larger than the file that holds it.
    if info.compress_type != zipfile.ZIP_STORED or not 0 <= info.header_offset < size:
        raise ValueError(f"{name} is compressed or lies outside the file")
    with archive.open(info) as stream:
        if np.lib.format.read_magic(stream) != (1, 0):
            raise ValueError(f"{name} has an unknown array header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        _check_member(name, shape, dtype)
        # An exact fit also means that reading reaches the end, where zipfile checks the CRC.
        if not stream.tell() + math.prod(shape) * dtype.itemsize == info.file_size <= size:
            raise ValueError(f"{name} does not hold the data that it declares")
    with archive.open(info) as stream:
        return np.lib.format.read_array(stream, allow_pickle=False)


def _diagnose(file: BinaryIO, size: int, error: Exception) -> str:
    """Tell a foreign file from a truncated or a damaged one by its two ends."""
    file.seek(0)
    head = file.read(30 + len(_FIRST_MEMBER))  # a ZIP entry's name follows 30 fixed bytes
    file.seek(max(size - 1024, 0))
    tail = file.read(1024)
    starts_as_model = b"PK\3\4".startswith(head[:4]) and _FIRST_MEMBER.encode().startswith(
        head[30:]
    )
    if not starts_as_model and _FIRST_MEMBER.encode() not in tail:
        return "it is a foreign file, not a fastact model"
    # The closing record gives its own position too, so one bad byte does not hide it.
    magic, length, start = struct.unpack("<4s8xII2x", tail[-22:].rjust(22, b"\xff"))
    if magic != b"PK\5\6" and start + length + 22 != size and b"PK\5\6" not in tail[:-22]:
        return f"the file is truncated: it ends after {size:,} bytes"
    return f"the file is damaged ({error})"
