"""From the y and the weights that a user gives to those that the kernels read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastact import _targets
from fastact._arrays import Array, as_non_negative, as_numbers, check_finite, is_instance
from fastact._features import as_features
from fastact._labels import as_label_vector, encode_labels, merge_classes
from fastact._limits import check_theta_size
from fastact._sparse import Csr, as_dense, is_sparse
from fastact._training.rows import Block, Rows

# With more classes than this, and nearly as many as rows, y is surely an ID or a measurement.
MANY_CLASSES = 1000


class Targets(NamedTuple):
    """All blocks' targets, in sum."""

    unit: str  # what is solved: the softmax of two classes is a sigmoid
    classes: Array | None
    rows: int
    weight: float  # this and the rest count weights in units of `weight_unit`
    least_weight: float  # of the positive ones
    weight_unit: float
    means: Array  # for each row of theta


def read_block(X: Any, y: Any, sample_weight: Any, unit: str, first_row: int = 0) -> Block:
    features = as_features(X)
    if isinstance(features, Csr):
        features.check_indices(offset=first_row)
    m = features.shape[0]
    if is_sparse(y):
        y = as_dense(y, "y")
    if not is_instance(y, "pandas", "Series", "Index", "Categorical"):
        y = as_numbers(y, "y") if unit == "linear" else as_label_vector(y, "y")
    if not 1 <= y.ndim <= 2 or 0 in y.shape[1:]:
        raise ValueError(f"y must be a vector or a matrix, but its shape is {y.shape}")
    if len(y) != m:
        raise ValueError(f"y has {len(y)} rows, but X has {m} rows")
    weights = None
    if sample_weight is not None:
        weights = np.require(
            _targets.as_weights(sample_weight, m, first_row), np.float64, ["C", "A"]
        )
    if unit != "linear" and y.shape[1:] in ((), (1,)):
        classes, labels = encode_labels(y if y.ndim == 1 else y[:, 0], first_row)
        return Block(features, labels, weights, first_row, classes)

    matrix = as_numbers(y, "y")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    check_finite(matrix, "y", first_row)
    if unit == "softmax":
        _targets.check_distributions(matrix, _targets.sum_tolerance(matrix), first_row)
    elif unit == "sigmoid":
        _targets.check_probabilities(matrix, first_row)
    return Block(features, matrix, weights, first_row)


class Census(NamedTuple):
    classes: Array | None
    shape: tuple[int, int]
    weight: float
    least_weight: float
    sums: Array  # the weighted sum of each class's indicator, or of each column of y


def _census(block: Block) -> list[Census]:
    y, weights = block.y, block.weights
    if block.classes is not None:
        sums = np.bincount(y, weights, len(block.classes))
    elif weights is None:
        sums = np.einsum("ij->j", y, dtype=np.float64)
    else:
        sums = np.einsum("i,ij->j", weights, y)
    total, least = float(len(y)), 1.0
    if weights is not None:
        total, least = weights.sum(), weights.min(where=weights > 0, initial=np.inf)
    return [Census(block.classes, block.X.shape, total, least, sums)]


def _class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        balanced: Array = present * totals.sum() / present.sum() / np.where(present, totals, 1)
        return balanced
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be 'balanced' or a dict, not {class_weight!r:.60}")
    labels = list(classes)
    unknown = set(class_weight).difference(labels)
    # A spare key is fine when every class has its own: a fold may lack a class.
    if unknown and len(class_weight) - len(unknown) < len(labels):
        raise ValueError(f"class_weight has the label {unknown.pop()!r}, which is not in y")
    return np.array([as_non_negative(class_weight.get(c, 1.0), "class_weight") for c in labels])


def _settle(
    block: Block, classes: Array | None, factors: Array | None, weight_unit: float, is_binary: bool
) -> Block:
    """Index the labels by the common classes, and fold the class weights into the rows'."""
    y, weights = block.y, block.weights
    if block.classes is not None and classes is not None and len(block.classes) != len(classes):
        y = np.searchsorted(classes, block.classes)[y]
    if factors is not None:
        if y.ndim == 1:
            by_row = factors[y]
        else:
            weighted = y * factors
            by_row = weighted.sum(axis=1)
            y = np.where(by_row[:, None] > 0, weighted / by_row[:, None], y)
        weights = by_row if weights is None else weights * by_row
    if weights is not None and weight_unit != 1:
        weights = weights / weight_unit
    if is_binary:
        y = y.astype(np.uint8)[:, None] if y.ndim == 1 else y[:, 1:] / y.sum(axis=1, keepdims=True)
    return Block(block.X, y, weights, block.first_row)


def has_both_classes(means: Array) -> Array:
    """For each column of 0/1 targets, from its mean."""
    return np.abs(means - 0.5) < 0.5 - 1e-15


def _check_classes(k: int, m: int, n: int, unit: str) -> None:
    if k < 2:
        raise ValueError("y has a single class, but a classifier needs at least two classes")
    if k > MANY_CLASSES and k > 0.9 * m:
        raise ValueError(
            f"y has {k:,} classes in {m:,} rows, so it looks like an ID or a measurement"
        )
    if unit == "sigmoid" and k > 2:
        raise ValueError(
            f"y has {k} classes, but unit='sigmoid' takes two, or a 0/1 matrix; use unit='softmax'"
        )
    check_theta_size(k, n)


def settle_targets(
    rows: Rows, unit: str, class_weight: Any, column_labels: Array | None
) -> tuple[Rows, Targets]:
    parts = rows.total(_census)
    m, n = sum(part.shape[0] for part in parts), parts[0].shape[1]
    if not m:
        raise ValueError("X has no rows")
    classes: Array | None = None
    if parts[0].classes is not None:
        found = [part.classes for part in parts if part.classes is not None]
        classes = found[0] if len(found) == 1 else merge_classes(found)
        _check_classes(len(classes), m, n, unit)
        sums = np.zeros(len(classes))
        for part, own in zip(parts, found, strict=True):
            sums[slice(None) if len(own) == len(classes) else np.searchsorted(classes, own)] += (
                part.sums
            )
    else:
        sums = np.sum([part.sums for part in parts], axis=0)
        check_theta_size(len(sums), n)
        if unit == "softmax":
            classes = np.arange(len(sums)) if column_labels is None else column_labels
    weight, least = sum(part.weight for part in parts), min(part.least_weight for part in parts)
    _targets.check_total_weight(weight)

    factors = None
    if class_weight is not None:
        if classes is None:
            raise ValueError(
                "class_weight needs classes, which multi-label and linear y do not have"
            )
        factors = _class_factors(class_weight, classes, sums)
        sums = sums * factors
        weight, least = sums.sum(), least * factors.min(where=factors > 0, initial=np.inf)
    if not weight < np.inf:
        raise ValueError("sample_weight is so large that its total overflows")
    if classes is not None and np.count_nonzero(sums) < 2:
        raise ValueError(
            "y has at most a single class of positive weight, but a classifier needs two classes"
        )
    if unit == "sigmoid" and classes is None and not has_both_classes(sums / weight).any():
        raise ValueError("every column of y has a single class, but a classifier needs two classes")
    # Weights near 1 keep float32 arithmetic in range.
    weight_unit = 1.0 if 1e-3 < weight / m < 1e3 else weight / m
    is_binary = classes is not None and len(classes) == 2
    means = sums[1:] / weight if is_binary else sums / weight
    return rows.map(_settle, classes, factors, weight_unit, is_binary), Targets(
        "sigmoid" if is_binary else unit,
        classes,
        m,
        weight / weight_unit,
        least / weight_unit,
        weight_unit,
        means,
    )
