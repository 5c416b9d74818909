"""Dask collections as blocks of whole rows, and lazy prediction on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from fastact._features import as_features, check_values, refuse_width


def as_row_chunks(collection: Any) -> Any:
    """A Dask array with one chunk across. The lengths of its chunks may be unknown."""
    array = collection if isinstance(collection, da.Array) else collection.to_dask_array()
    if array.ndim < 2 or array.numblocks[1] == 1:
        return array
    if np.isnan(array.shape[1]):
        array = array.copy().compute_chunk_sizes()
    return array.rechunk({1: -1})


def as_matrix(X: Any) -> Any:
    array = as_row_chunks(X)
    if array.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, rows by columns, but its shape is {array.shape}")
    return array


def _apply(method: Callable[[Any, Any], Any], model: Any, block: Any, first_row: float) -> Any:
    try:
        return method(model, block)
    except ValueError as error:
        if np.isnan(first_row):
            raise ValueError(f"in one of X's chunks, whose lengths are unknown: {error}") from None
        check_values(as_features(block), int(first_row))  # names the row by its place in the whole
        raise


def map_rows(method: Callable[[Any, Any], Any], model: Any, X: Any, width: int) -> Any:
    """method(model, X) as a lazy array, or a tuple of them."""
    array = as_row_chunks(X)
    if array.ndim == 1:
        lazy = map_rows(method, model, array.rechunk(-1)[None], width)
        return tuple(part[0] for part in lazy) if isinstance(lazy, tuple) else lazy[0]
    array = as_matrix(array)
    if not np.isnan(array.shape[1]) and array.shape[1] != width:
        refuse_width(array.shape[1], width)
    sample = method(model, np.zeros((0, width), array.dtype))
    shared, starts = dask.delayed(model, traverse=False), np.cumsum((0, *array.chunks[0])).tolist()
    parts = [
        dask.delayed(_apply)(method, shared, block, start)
        for block, start in zip(array.to_delayed().ravel(), starts, strict=False)
    ]

    def assemble(pieces: list[Any], like: Any) -> Any:
        return da.concatenate(
            [
                da.from_delayed(piece, (rows, *like.shape[1:]), like.dtype, meta=like)
                for piece, rows in zip(pieces, array.chunks[0], strict=True)
            ]
        )

    if isinstance(sample, tuple):
        return tuple(assemble([part[i] for part in parts], like) for i, like in enumerate(sample))
    return assemble(parts, sample)
