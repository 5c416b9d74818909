"""loss_and_grad against the same sums composed in NumPy and in PyTorch."""

from itertools import product
from pathlib import Path

from numpy.random import Generator

from .contestants import loss_and_grad, normal, random_theta, targets
from .harness import Cell, Harness
from .problems import fashion_mnist

FEW_CLASSES = [(150, 4, 3), (32, 784, 10), (1797, 64, 10), (13_611, 16, 7), (1000, 300, 16)]
FEW_CLASSES += [(500_000, 20, 2), (200_000, 100, 5), (30_000, 512, 16), (2000, 10_000, 8)]
MANY_CLASSES = [(20_000, 128, 32), (10_003, 384, 77), (5000, 256, 300), (4000, 512, 1000)]


def _fashion(rng: Generator, folder: Path, dtype: str) -> Cell:
    problem = fashion_mnist(folder)
    X = problem.X.astype(dtype)
    return Cell(loss_and_grad(random_theta(rng, 784, 10, dtype), X, problem.y), X.nbytes)


def _drawn(rng: Generator, unit: str, m: int, n: int, k: int, dtype: str) -> Cell:
    X, y = normal(rng, (m, n), dtype, 1), targets(rng, unit, (m, k), dtype)
    return Cell(loss_and_grad(random_theta(rng, n, k, dtype), X, y, unit), X.nbytes)


def run(harness: Harness) -> None:
    other_units = list(product(["sigmoid", "linear"], [(200_000, 100, 1), (10_000, 64, 12)]))
    jobs = [("k ≤ 16", "softmax", shape) for shape in FEW_CLASSES]
    jobs += [("k > 16", "softmax", shape) for shape in MANY_CLASSES]
    jobs += [("other units", unit, shape) for unit, shape in other_units]
    for dtype in ("float32", "float64"):
        harness.cell("fashion-mnist", dtype, _fashion, harness.options.fashion, dtype)
        for group, unit, (m, n, k) in jobs:
            harness.cell(group, f"{unit} {dtype} {m}x{n} k={k}", _drawn, unit, m, n, k, dtype)
