"""Pairs each chunk of a Dask X with its own rows of y and of the weights."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
import psutil
from distributed.system import MEMORY_LIMIT

from fastact._arrays import is_masked
from fastact._dask_arrays import check_is_matrix, row_blocks
from fastact._features import is_dask
from fastact._labels import as_label_vector
from fastact._sparse import as_dense, is_sparse
from fastact._training.dask_rows import DaskRows, current_client, guarded
from fastact._training.targets import read_block

# With no cluster to spill it to disk, X is kept only if it takes under this share of memory.
KEPT_SHARE = 0.25


def _length(block: Any) -> int:
    return int(block.shape[0])


def _blocks_and_bounds(collection: Any) -> tuple[list[Any], list[int]]:
    blocks, lengths = row_blocks(collection)
    if any(map(math.isnan, lengths)):
        if current_client():
            blocks = list(dask.persist(*blocks))
        lengths = dask.compute(*map(dask.delayed(_length), blocks))
    return blocks, [0, *accumulate(map(int, lengths))]


def _cut(start: int, stop: int, *pieces: Any) -> Any:
    if is_sparse(pieces[0]):
        pieces = tuple(as_dense(piece, "y") for piece in pieces)
    if len(pieces) == 1:
        return getattr(pieces[0], "iloc", pieces[0])[start:stop]
    return (np.ma if is_masked(pieces[0]) else np).concatenate(pieces)[start:stop]


def _aligned(values: Any, name: str, spans: list[tuple[int, int]]) -> list[Any]:
    """The values of each span of rows, whatever their own chunks."""
    if values is None:
        return [None] * len(spans)
    if not is_dask(values) and not is_sparse(values):
        values = as_label_vector(values, name)
    if not 1 <= values.ndim <= 2:
        raise ValueError(f"{name} must have 1 or 2 dimensions, but it has {values.ndim}")
    blocks, bounds = _blocks_and_bounds(values) if is_dask(values) else ([], [values.shape[0]])
    if bounds[-1] != spans[-1][1]:
        raise ValueError(f"{name} has {bounds[-1]} rows, but X has {spans[-1][1]} rows")
    if not blocks:
        return [dask.delayed(_cut(*span, values), traverse=False) for span in spans]
    pieces = []
    for start, stop in spans:
        first, end = bisect_right(bounds, start) - 1, bisect_left(bounds, stop)
        offset = bounds[first]
        pieces.append(dask.delayed(_cut)(start - offset, stop - offset, *blocks[first:end]))
    return pieces


def read_dask_rows(X: Any, y: Any, sample_weight: Any, unit: str) -> DaskRows:
    check_is_matrix(X)
    blocks, bounds = _blocks_and_bounds(X)
    filled = {
        span: block
        for span, block in zip(pairwise(bounds), blocks, strict=True)
        if span[0] < span[1]
    }
    if not filled:
        raise ValueError("X has no rows")
    spans = list(filled)
    read = [
        dask.delayed(guarded)(span[0], read_block, filled[span], targets, weights, unit, span[0])
        for span, targets, weights in zip(
            spans,
            _aligned(y, "y", spans),
            _aligned(sample_weight, "sample_weight", spans),
            strict=True,
        )
    ]
    room = KEPT_SHARE * min(MEMORY_LIMIT, psutil.virtual_memory().available)
    x_bytes = bounds[-1] * X.shape[1] * (X.dtype.itemsize if hasattr(X, "dtype") else 8)
    return DaskRows(read, keeps=current_client() is not None or x_bytes < room)
