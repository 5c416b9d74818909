"""Rows that Dask holds. Dask places the blocks, runs the sums and recovers lost workers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed

from fastact._arrays import as_numbers, is_instance
from fastact._dask_arrays import as_matrix, as_row_chunks
from fastact._features import is_dask
from fastact._labels import as_label_vector
from fastact._training.rows import Block, add
from fastact._training.targets import read_block

T = TypeVar("T")

FAN_IN = 8


def _add_all(*parts: Any) -> Any:
    return reduce(add, parts)


def _call(function: Callable[..., T], args: tuple[Any, ...], block: Block) -> T:
    with np.errstate(all="ignore"):
        return function(block, *args)


class DaskRows:
    round_ns = 2e7
    is_local = False

    def __init__(self, blocks: list[Delayed]) -> None:
        self.blocks = blocks

    def _each(self, function: Callable[..., Any], args: tuple[Any, ...]) -> list[Delayed]:
        call = dask.delayed(partial(_call, function, args), name=f"fastact-{uuid4().hex}", traverse=False)
        return [call(block) for block in self.blocks]

    def total(self, function: Callable[..., T], *args: Any) -> T:
        parts = self._each(function, args)
        while len(parts) > 1:
            parts = [dask.delayed(_add_all)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
        result: T = parts[0].compute(optimize_graph=False)
        return result

    def map(self, function: Callable[..., Block], *args: Any) -> DaskRows:
        return DaskRows(list(dask.persist(*self._each(function, args))))


def read_dask_rows(X: Any, y: Any, sample_weight: Any, unit: str) -> DaskRows:
    raise NotImplementedError
