"""Seeded inputs that reach the tails, the ties and the block boundaries."""

import numpy as np

# Vectors hold 2 to 16 lanes, and long rows are cut into segments of 8192 elements.
SHORT_LENGTHS = [*range(1, 20), 31, 32, 33, 47, 63, 64, 65, 127, 128, 129, 257, 1000]
LONG_LENGTHS = [8191, 8192, 8193, 16385]
UNITS = ["softmax", "sigmoid", "linear"]


def underflow_point(dtype):
    """The distance below 0 at which exp leaves the normal numbers."""
    return -float(np.log(np.finfo(dtype).smallest_normal))


def extremes(dtype):
    info = np.finfo(dtype)
    edge = underflow_point(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, info.eps, 1 - info.epsneg, 1]
    sizes += [1 + info.eps, edge / 2, edge, np.log(info.max), 2 * edge, info.max, np.inf]
    return np.array([*sizes, *(-size for size in sizes), np.nan], dtype)


@np.errstate(under="ignore")
def any_magnitude(rng, size, dtype):
    """Finite numbers spread evenly over the exponents."""
    info = np.finfo(dtype)
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp, size)
    return np.ldexp(rng.uniform(1, 1.999, size) * rng.choice([-1, 1], size), exponents).astype(
        dtype
    )


def real_line(rng, size, dtype):
    """About 4 * size numbers, dense wherever an activation bends or underflows."""
    spans = [2, 25, 1.2 * underflow_point(dtype)]
    dense = [rng.uniform(-span, span, size).astype(dtype) for span in spans]
    return np.concatenate([*dense, any_magnitude(rng, size, dtype), extremes(dtype)])


def probabilities(rng, shape, dtype=np.float64):
    weights = rng.uniform(0.01, 1, shape)
    return (weights / weights.sum(-1, keepdims=True)).astype(dtype)


def hard_rows(rng, length, dtype, copies=1):
    """A matrix with `copies` rows of each kind that costs a plain softmax its accuracy."""
    shape = (copies, length)
    edge = underflow_point(dtype)
    noise = rng.normal(size=shape)
    winner = np.arange(length) == rng.integers(length, size=(copies, 1))
    level = rng.uniform(-30, 30, (copies, 1))
    offset = rng.choice([-1, 1], (copies, 1)) * 10 ** rng.uniform(1, 18, (copies, 1))
    kinds = {
        "ordinary": noise,
        "wide": 20 * noise,
        "whole range of exp": rng.uniform(-edge, edge / 4, shape),
        "nearly constant": 1e-6 * noise,
        "constant": np.broadcast_to(level, shape),
        "tied": rng.integers(3, size=shape) + level,
        "confident": noise + winner * rng.uniform(15, 80, (copies, 1)),
        "one above a constant": level + winner * rng.uniform(1, 20, (copies, 1)),
        "subnormal terms with a normal sum": np.where(winner, 0, -edge - np.abs(noise)),
        "near overflow of exp": 3 * noise + edge,
        "near underflow of exp": 3 * noise - edge,
        "moderate offset": 10 * noise + 100 * level,
        "large offset": 10 * noise + offset,
        "rising": np.sort(15 * noise),
        "falling": -np.sort(15 * noise),
        "mostly -inf": np.where(winner | (rng.random(shape) < 0.1), noise, -np.inf),
        "largest numbers": rng.uniform(-1, 1, shape) * np.finfo(dtype).max,
    }
    return np.concatenate(list(kinds.values())).astype(dtype)


def problem(rng, m, n, k, dtype=np.float64, unit="softmax", soft=False):
    """Return theta, X and y, with scores of order 1."""
    theta = (rng.normal(size=(k, n + 1)) / np.sqrt(n + 1)).astype(dtype)
    X = rng.normal(size=(m, n)).astype(dtype)
    if unit == "softmax":
        y = probabilities(rng, (m, k), dtype) if soft else rng.integers(k, size=m)
    elif unit == "sigmoid":
        y = rng.random((m, k)).astype(dtype) if soft else rng.integers(2, size=(m, k))
    else:
        y = rng.normal(size=(m, k)).astype(dtype)
    return theta, X, y
