"""Rows that Dask holds. Dask places the blocks, runs the sums and recovers from lost workers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar
from uuid import uuid4

import dask
import numpy as np
from dask.base import get_scheduler
from dask.sizeof import sizeof
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client, futures_of, wait

from fastact._dask_arrays import within_allowance
from fastact._sparse import Csr
from fastact._training.rows import Block, add

T = TypeVar("T")

FAN_IN = 8
# One task takes neighbouring blocks up to this size, since each task sends a whole sum back.
TASK_BYTES = 1 << 30


def _block_bytes(block: Block) -> int:
    X = block.X
    arrays = [X.data, X.indices, X.indptr] if isinstance(X, Csr) else [X]
    return sum(a.nbytes for a in [*arrays, block.y, block.weights] if a is not None)


sizeof.register(Block, _block_bytes)


class Refusal:
    """Bad data, carried as a value so that the earliest block's error is the one raised."""

    def __init__(self, first_row: int, error: Exception) -> None:
        self.first_row, self.error = first_row, error


def _add_all(*parts: Any) -> Any:
    refusals = [part for part in parts if isinstance(part, Refusal)]
    return min(refusals, key=lambda refusal: refusal.first_row) if refusals else reduce(add, parts)


def guarded(first_row: int, function: Callable[..., T], *args: Any) -> T | Refusal:
    try:
        with np.errstate(all="ignore"), within_allowance():
            return function(*args)
    except (ValueError, TypeError) as error:
        return Refusal(first_row, error.with_traceback(None))


class Call:
    """A function of a block with its other arguments, which Dask must not look into."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args

    def on(self, *blocks: Block | Refusal) -> Any:
        results = (
            block
            if isinstance(block, Refusal)
            else guarded(block.first_row, self.function, block, *self.args)
            for block in blocks
        )
        return reduce(_add_all, results)


def current_client() -> Client | None:
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


class DaskRows:
    is_local = False

    def __init__(self, blocks: list[Any], keeps: bool) -> None:
        """Blocks that are not kept are computed again for each pass."""
        self.blocks = list(dask.persist(*blocks)) if keeps else blocks
        self.graph = dict(dask.delayed(list)(self.blocks).dask)
        self.keeps, self.client = keeps, current_client()
        self.round_ns = 2e7 if self.client else 3e5 * (len(blocks) + 2)
        self.groups = [[block] for block in self.blocks]
        self.is_grouped = False
        self.latest: list[Any] = []

    def _group_by_worker(self, client: Client) -> None:
        futures = futures_of(self.blocks)
        with client.as_current():
            wait(futures)
        holders, threads = client.who_has(futures), client.nthreads()
        sizes = client.nbytes([future.key for future in futures], summary=False)
        held = defaultdict(list)
        for block in self.blocks:
            held[min(holders[block.key], default=None)].append(block)
        self.groups, self.is_grouped = [], True
        for worker, blocks in held.items():
            tasks = -(-sum(sizes[block.key] for block in blocks) // TASK_BYTES)
            tasks = min(len(blocks), max(tasks, threads.get(worker, len(blocks))))
            self.groups += [blocks[i::tasks] for i in range(tasks)]

    def total(self, function: Callable[..., T], *args: Any) -> T:
        if self.client and not self.is_grouped:
            self._group_by_worker(self.client)
        name, call = f"fastact-{uuid4().hex}", Call(function, args)
        graph = dict(self.graph)
        shared: Any = call
        if len(self.groups) > FAN_IN:  # then workers fetch theta from each other, once each
            graph[name], shared = DataNode(name, call), TaskRef(name)
        keys = [(name, 0, i) for i in range(len(self.groups))]
        for key, group in zip(keys, self.groups, strict=True):
            graph[key] = Task(key, Call.on, shared, *(TaskRef(block.key) for block in group))
        while len(keys) > FAN_IN:
            below, keys = keys, [(name, keys[0][1] + 1, i) for i in range(0, len(keys), FAN_IN)]
            for key in keys:
                graph[key] = Task(key, _add_all, *map(TaskRef, below[key[2] : key[2] + FAN_IN]))
        result = _add_all(*self._compute(graph, keys))
        if isinstance(result, Refusal):
            raise result.error
        total: T = result
        return total

    def _compute(self, graph: dict[Any, Any], keys: list[Any]) -> Any:
        if self.client is None:
            return get_scheduler(collections=self.blocks[:1])(graph, keys)
        # The client pauses after each batch of messages. Holding the last round's results until now
        # puts their release in this batch, not in one that this would have to wait behind.
        self.latest = self.client.get(graph, keys, sync=False)
        return self.client.gather(self.latest)

    def map(self, function: Callable[..., Block], *args: Any) -> DaskRows:
        call = dask.delayed(Call(function, args), traverse=False)
        return DaskRows([dask.delayed(Call.on)(call, block) for block in self.blocks], self.keeps)
