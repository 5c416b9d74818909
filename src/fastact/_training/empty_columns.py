"""Hashed features and large vocabularies leave most columns empty, and their weights stay 0."""

from __future__ import annotations

import numpy as np

from fastact._arrays import Array
from fastact._sparse import Csr
from fastact._training.rows import LocalRows, Rows

MOST_USED = 0.7  # the share of the columns past which dropping the rest does not pay


def without_empty_columns(rows: Rows) -> tuple[Rows, Array | None]:
    """The rows, and which of theta's columns they still have: None for all of them."""
    if not (isinstance(rows, LocalRows) and isinstance(X := rows.block.X, Csr)):
        return rows, None
    n = X.shape[1]
    if len(X.data) > 8 * n:  # then the passes over X outweigh those over theta
        return rows, None
    filled, narrow = X.without_empty_columns()
    if len(filled) > MOST_USED * n:
        return rows, None
    return LocalRows(rows.block._replace(X=narrow)), np.append(filled, n)


def with_empty_columns(theta: Array, kept: Array | None) -> Array:
    if kept is None:
        return theta
    whole = np.zeros((len(theta), kept[-1] + 1))
    whole[:, kept] = theta
    return whole
