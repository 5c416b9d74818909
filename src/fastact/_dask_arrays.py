"""Dask collections as blocks of whole rows, and lazy prediction on them."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, Task, TaskRef

from fastact._features import as_features, check_values, refuse_width
from fastact._runtime import keep_to_own_thread


def row_blocks(collection: Any) -> tuple[list[Any], list[float]]:
    """Delayed blocks of whole rows, and their lengths: NaN where Dask does not know them."""
    if not isinstance(collection, da.Array):
        partitions = collection.to_delayed()
        return partitions, [math.nan] * len(partitions)
    if collection.ndim > 1 and collection.numblocks[1] > 1:
        collection = da.blockwise(
            _side_by_side, "i", collection, "ij", concatenate=False, meta=np.empty(0)
        )
    return list(collection.to_delayed().ravel()), list(collection.chunks[0])


def _side_by_side(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return (np.ma if np.ma.isMaskedArray(pieces[0]) else np).concatenate(pieces, axis=1)
    return sys.modules["scipy.sparse"].hstack(pieces, format="csr")


def check_is_matrix(X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, rows by columns, but it has {X.ndim}")


@contextmanager
def within_allowance() -> Iterator[None]:
    """A distributed worker gives a task one thread, and runs others beside it."""
    worker = sys.modules.get("distributed.worker")
    keep_to_own_thread(worker is not None and hasattr(worker.thread_state, "execution_state"))
    try:
        yield
    finally:
        keep_to_own_thread(False)


def _apply(method: Callable[[Any, Any], Any], model: Any, block: Any, first_row: float) -> Any:
    try:
        with within_allowance():
            return method(model, block)
    except ValueError as error:
        if math.isnan(first_row):
            raise ValueError(f"in one of X's chunks, whose lengths are unknown: {error}") from None
        refusal = error
    check_values(as_features(block), int(first_row))  # names the row by its place in the whole
    raise refusal


def map_rows(method: Callable[[Any, Any], Any], model: Any, X: Any, width: int) -> Any:
    """method(model, X) as a lazy array, or a tuple of them."""
    if isinstance(X, da.Array) and X.ndim == 1:
        lazy = map_rows(method, model, X[None], width)
        return tuple(part[0] for part in lazy) if isinstance(lazy, tuple) else lazy[0]
    check_is_matrix(X)
    if not math.isnan(X.shape[1]) and X.shape[1] != width:
        refuse_width(X.shape[1], width)
    sample = method(model, np.zeros((0, width), X.dtype) if isinstance(X, da.Array) else X._meta)
    blocks, lengths = row_blocks(X)
    name, starts = f"fastact-{uuid4().hex}", np.cumsum([0, *lengths[:-1]]).tolist()
    # As a node of its own, the model travels to each worker once.
    layer: dict[Any, Any] = {name: DataNode(name, partial(_apply, method, model))}
    keys = [(f"{name}-results", i) for i in range(len(blocks))]
    for key, block, start in zip(keys, blocks, starts, strict=True):
        layer[key] = Task(key, operator.call, TaskRef(name), TaskRef(block.key), start)

    def assemble(like: Any, part: int | None) -> Any:
        own = f"{name}-{part}"
        tasks = {}
        for i, key in enumerate(keys):
            at = (own, i, *[0] * (like.ndim - 1))
            tasks[at] = (
                Alias(at, key) if part is None else Task(at, operator.getitem, TaskRef(key), part)
            )
        graph = HighLevelGraph.from_collections(own, layer | tasks, blocks)
        return da.Array(graph, own, (tuple(lengths), *zip(like.shape[1:])), meta=like)

    if isinstance(sample, tuple):
        return tuple(assemble(like, part) for part, like in enumerate(sample))
    return assemble(sample, None)
