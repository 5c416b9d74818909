"""The trainer's only view of the data: sums of a function over blocks of rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from fastact._arrays import Array
from fastact._features import Features
from fastact._sparse import Csr

T = TypeVar("T")

# A block's m × k temporaries stay small, and a pass over it is short enough for Ctrl-C.
BLOCK_SCORES = 1 << 21
BLOCK_PRODUCTS = 1 << 32


class Block(NamedTuple):
    X: Features
    y: Array  # class indices, or a matrix with a column for each row of theta
    weights: Array | None
    first_row: int
    classes: Array | None = None  # what y's indices mean, until all blocks agree on that

    def part(self, start: int, stop: int) -> Block:
        weights = None if self.weights is None else self.weights[start:stop]
        return Block(self.X[start:stop], self.y[start:stop], weights, self.first_row + start)

    def sample(self, stride: int) -> Block:
        """Evenly spaced rows, which must be dense unless the stride is 1."""
        weights = None if self.weights is None else self.weights[::stride]
        return Block(self.X[::stride], self.y[::stride], weights, self.first_row)

    def root_weights(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else np.sqrt(self.weights)


class Rows(Protocol):
    round_ns: float  # the rough fixed cost of one `total`
    is_local: bool

    def total(self, function: Callable[..., T], *args: Any) -> T:
        """Add up function(block, *args) over the blocks."""

    def map(self, function: Callable[..., Block], *args: Any) -> Rows:
        """Replace each block with function(block, *args)."""


def dense(X: Features) -> Array:
    """For small blocks only."""
    return X.toarray() if isinstance(X, Csr) else X


def add(a: Any, b: Any) -> Any:
    return tuple(map(add, a, b)) if type(a) is tuple else a + b


def parts_of(block: Block, k: int) -> list[Block]:
    m, n = block.X.shape
    row_entries = len(block.X.data) // max(m, 1) if isinstance(block.X, Csr) else n
    # A part also costs a few passes over theta, so it has at least as many scores as that has.
    most = min(max(BLOCK_SCORES // k, n), BLOCK_PRODUCTS // (max(k, 8) * (row_entries + 8)))
    if m <= most:
        return [block]
    bounds = np.linspace(0, m, -(-m // max(most, 16)) + 1).astype(np.int64).tolist()
    return [block.part(start, stop) for start, stop in pairwise(bounds)]


def over_parts(block: Block, k: int, function: Callable[..., T], *args: Any) -> T:
    """function(block, *args), added up over parts of a bounded size."""
    return reduce(add, (function(part, *args) for part in parts_of(block, k)))


class LocalRows:
    """Rows in this process's memory, or mapped into it."""

    round_ns = 6e4
    is_local = True

    def __init__(self, block: Block) -> None:
        self.block = block

    def total(self, function: Callable[..., T], *args: Any) -> T:
        return function(self.block, *args)

    def map(self, function: Callable[..., Block], *args: Any) -> LocalRows:
        return LocalRows(function(self.block, *args))
