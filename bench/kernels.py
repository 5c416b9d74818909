"""Activations, backwards and losses. Every contestant allocates its result, except with out=."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from numpy.random import Generator

import fastact as fa

from . import contestants, formulas
from .contestants import ELEMENTWISE, ROW_FUNCTIONS, UNIT_LOSSES, normal, targets
from .harness import Cell, Figures, Harness, agree
from .runtimes import torch

Shape = tuple[int, ...]

LARGE_BYTES = 64 << 20
ROW_LENGTHS = [2, 3, 10, 33, 100, 1000, 4097, 100_000]
IN_CACHE_ELEMENTS = 100_000


def _activation(rng: Generator, name: str, shape: Shape, dtype: str) -> Cell:
    x = normal(rng, shape, dtype)
    return Cell(contestants.activation(name, x), x.nbytes)


def _backward(rng: Generator, name: str, shape: Shape, dtype: str) -> Cell:
    x = normal(rng, shape, dtype)
    x = getattr(formulas, name)(x) if name in ROW_FUNCTIONS else x
    return Cell(contestants.backward(name, x, normal(rng, shape, dtype)), x.nbytes)


def _loss(rng: Generator, unit: str, variant: str, shape: tuple[int, int], dtype: str) -> Cell:
    z, y = normal(rng, shape, dtype), targets(rng, unit, shape, dtype)
    y = formulas.softmax(normal(rng, shape, dtype)) if variant == "soft+grad" else y
    calls = contestants.loss(UNIT_LOSSES[unit], z, y, return_grad=variant != "alone")
    calls.pop("numpy", None)
    return Cell(calls, z.nbytes)


def _against_copy(rng: Generator, name: str, shape: Shape, dtype: str) -> Cell:
    x = normal(rng, shape, dtype)
    ours, copy = np.empty_like(x), np.empty_like(x)
    calls = {
        "fastact": partial(getattr(fa, name), x, out=ours),
        "copyto": partial(np.copyto, copy, x),
    }
    np.testing.assert_array_equal(calls["fastact"](), getattr(formulas, name)(x))
    return Cell(dict(calls), x.nbytes, compare=False)


def _hard_rows(rng: Generator, name: str, kind: str, shape: Shape, dtype: str) -> Cell:
    ordinary = normal(rng, shape, dtype)
    underflow = np.log(np.finfo(dtype).tiny)  # spread over the subnormal results and below
    low = -np.inf if kind == "mostly -inf" else underflow * rng.uniform(0.98, 1.3, shape)
    hard = np.where(rng.random(shape) < 0.9, low, ordinary).astype(dtype)
    hard[:, 0] = ordinary[:, 0]
    function = partial(getattr(fa, name), axis=-1)

    def cost(results: Figures, seconds: dict[str, float]) -> Figures:
        right = agree(results["fastact"], getattr(formulas, name)(hard))
        figures = {"cost": seconds["fastact"] / seconds["ordinary rows"]}
        return figures if right else figures | {"failed": "the result differs from NumPy's"}

    calls = {"fastact": partial(function, hard), "ordinary rows": partial(function, ordinary)}
    return Cell(dict(calls), hard.nbytes, compare=False, figures=cost)


def run(harness: Harness) -> None:
    def sweep(
        group: str, build: Callable[..., Cell], shapes: list[Shape], dtype: str, *what: str
    ) -> None:
        for shape in shapes:
            name = " ".join([*what, dtype, "x".join(map(str, shape))])
            harness.cell(group, name, build, *what, shape, dtype)

    def rows(elements: int, *lengths: int) -> list[Shape]:
        return [(elements // length, length) for length in lengths]

    for dtype in ("float32", "float64"):
        large = LARGE_BYTES // np.dtype(dtype).itemsize
        flat: list[Shape] = [(10,), (1000,), (10_007,), (IN_CACHE_ELEMENTS,), (500_000,), (large,)]
        for name in ("sigmoid", "tanh", "softplus"):
            sweep("activation", _activation, flat, dtype, name)
        grid = [(10,), (32, 50), *rows(IN_CACHE_ELEMENTS, *ROW_LENGTHS), *rows(large, 31, 50_257)]
        for name in ROW_FUNCTIONS:
            sweep("activation", _activation, grid, dtype, name)
        if torch:
            batches = [(1, 10), *rows(IN_CACHE_ELEMENTS, 10, 1000), *rows(large // 4, 101)]
            for name in ELEMENTWISE:
                sweep("backward", _backward, [flat[0], flat[3], (large // 4,)], dtype, name)
            for name in ("softmax", "log_softmax"):
                sweep("backward", _backward, batches, dtype, name)
            for unit, variant in [
                *product(UNIT_LOSSES, ["alone", "+grad"]),
                ("softmax", "soft+grad"),
            ]:
                sweep(
                    "loss",
                    _loss,
                    batches if unit == "softmax" else batches[:1] + batches[2:],
                    dtype,
                    unit,
                    variant,
                )
        for name in ("relu", "hard_tanh"):
            sweep("out=", _against_copy, [(large,)], dtype, name)
        for name, kind in product(ROW_FUNCTIONS, ["mostly -inf", "underflowing"]):
            sweep("hard rows", _hard_rows, rows(IN_CACHE_ELEMENTS, 10, 1000), dtype, name, kind)
