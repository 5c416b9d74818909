"""Labels of any type, and their indices among the sorted classes."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from fastact._arrays import Array, as_array, is_instance
from fastact._limits import MAX_CLASSES


def as_label_vector(labels: Any, name: str) -> Array:
    """An array in which each label keeps its own type and its whole text."""
    a = as_array(labels, name)
    # NumPy turns numbers among text into text, drops trailing NULs and rounds huge integers.
    may_differ = a.dtype.kind in "SU" or (a.dtype.kind == "f" and a.ndim == 1)
    if isinstance(labels, list | tuple) and may_differ and a.tolist() != list(labels):
        return np.array(labels, dtype=object)
    return a


def _is_missing(label: object) -> bool:
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    return label is None or label is pandas_missing or bool(label != label)


def _sorted_classes(distinct: Array) -> tuple[Array, Array]:
    try:
        return np.unique(distinct, return_inverse=True)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in distinct}))
        raise TypeError(f"y mixes labels of types that have no common order: {kinds}") from None


def _distinct(y: Any) -> tuple[Array, Array]:
    """Each label once, in any order, and every row's place among them: -1 if it is missing."""
    if is_instance(y, "pandas", "Series", "Index", "Categorical") and y.dtype.kind == "O":
        places, distinct = y.factorize()
        return np.asarray(distinct), places
    a = as_label_vector(y, "y")
    if a.dtype.kind in "OT":
        seen: dict[Any, int] = {}
        try:
            found = [seen.setdefault(label, len(seen)) for label in a.tolist()]
        except TypeError as error:
            raise TypeError(f"y must hold one label for each row: {error}") from None
        return np.fromiter(seen, a.dtype, len(seen)), np.array(found, np.int64)
    if a.dtype.kind in "biu" and len(a) and int(a.max()) < 1 << 16 and int(a.min()) >= 0:
        values = a.astype(np.int64, copy=False)
        present = np.bincount(values) > 0
        places = values if present.all() else (np.cumsum(present) - 1)[values]
        return np.flatnonzero(present).astype(a.dtype), places
    distinct = np.unique(a)
    return distinct, np.searchsorted(distinct, a)


def encode_labels(y: Any, row_offset: int = 0) -> tuple[Array, Array]:
    """The sorted classes of a vector of labels, and each row's index among them."""
    # Sorting millions of IDs takes seconds, and a part of them is enough to refuse.
    if (step := len(y) // (2 * MAX_CLASSES)) > 1 and len(_distinct(y[::step])[0]) > MAX_CLASSES:
        raise ValueError(
            f"y has more than the limit of {MAX_CLASSES:,} classes, "
            "so it looks like an ID or a measurement"
        )
    distinct, places = _distinct(y)

    def refuse_any(is_wrong: Array, is_row_wrong: Array | bool, message: str) -> None:
        if is_wrong.any() or np.any(is_row_wrong):
            row = int(np.argmax(np.append(is_wrong, False)[places] | is_row_wrong))
            raise ValueError(message.format(row=row_offset + row))

    kind = distinct.dtype.kind
    if kind not in "biufOSUTMm":
        raise TypeError(f"y must hold labels, not {distinct.dtype} values")
    if kind not in "biuSU":
        missing = np.array([_is_missing(label) for label in distinct], bool)
        refuse_any(missing, places < 0, "y has a missing label (NaN or None) in row {row}")
    if kind in "fO":
        fractional = [isinstance(x, float | np.floating) and not x.is_integer() for x in distinct]
        refuse_any(
            np.array(fractional, bool),
            False,
            "y has a continuous value, not a label, in row {row}; for regression use unit='linear'",
        )
    classes, order = _sorted_classes(distinct)
    if (order != np.arange(len(order))).any():
        places = order[places]
    return classes, np.require(places, np.int64, ["C", "A"])


def merge_classes(parts: list[Array]) -> Array:
    """The sorted union of several blocks' classes."""
    return _sorted_classes(np.concatenate([part for part in parts if len(part)] or parts))[0]
