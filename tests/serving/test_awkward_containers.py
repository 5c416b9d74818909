"""Containers whose plain conversion would lose something, or crash."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from problems import assert_same_model, three_blobs
from scipy import sparse

import fastact as fa
from fastact.sklearn import LogisticRegression

X, y = three_blobs()
MODEL = fa.fit(X, y)
TAKERS = {
    "fit": lambda rows: fa.fit(rows, y),
    "predict": MODEL.predict,
    "estimator fit": lambda rows: LogisticRegression().fit(rows, y),
    "estimator predict": LogisticRegression().fit(X, y).predict,
}


@pytest.mark.parametrize("container", [np.ma.array, list])
@pytest.mark.parametrize("taker", TAKERS)
def test_masked_rows_are_refused(taker, container):
    masked = np.ma.array(X)
    masked[20, 1] = np.ma.masked
    with pytest.raises(ValueError, match=r"masked .* row 20"):
        TAKERS[taker](container(masked))


def test_a_list_of_masked_rows_keeps_its_masks():
    rows = [np.ma.array([1.0, 2.0], mask=[False, True])] * 2
    assert fa.softmax(rows).tolist() == [[1, 0]] * 2
    assert fa.cross_entropy(rows, [0, 0]).tolist() == [0, 0]


@pytest.mark.parametrize("taker", TAKERS)
def test_bad_sparse_structure_is_refused_before_scipy_converts_it(taker):
    coo, dia = sparse.coo_array(X), sparse.dia_array(X)
    coo.row[3], dia.offsets = 2**30, dia.offsets[:2].copy()
    for matrix in (coo, dia):
        with pytest.raises(ValueError, match="X is a sparse matrix with indices out of range"):
            TAKERS[taker](matrix)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_array])
def test_a_sparse_y_is_checked_too(container):
    targets = container(np.eye(3)[y])
    assert_same_model(fa.fit(X, targets), fa.fit(X, np.eye(3)[y]))
    targets.indices[-1] = 2**30
    with pytest.raises(ValueError, match="y is a sparse matrix with indices out of range"):
        fa.fit(X, targets)


def test_sparse_columns_of_mixed_types():
    parts = [pd.DataFrame(X).astype(pd.SparseDtype(float, 0)), pd.get_dummies(y, "d", sparse=True)]
    model = fa.Model(np.arange(21).reshape(3, 7))
    rows = sparse.csr_array(np.column_stack([X, np.eye(3)[y]]))
    frame = pd.concat(parts, axis=1)
    assert_array_equal(model.decision_function(frame), model.decision_function(rows))


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
@pytest.mark.parametrize("numbers", [X[:, 0], y], ids=["floats", "integers"])
def test_a_column_of_dates_is_refused_by_name(numbers, convert):
    table = pl.DataFrame({"size": numbers, "day": np.arange(90).astype("M8[D]")})
    with pytest.raises(TypeError, match="'day' must hold real numbers"):
        fa.fit(convert(table), y)


def test_a_dask_table_of_targets_keeps_its_label_type():
    targets = dd.from_pandas(pd.get_dummies(y + 5), npartitions=3)
    assert fa.fit(X, targets).classes.tolist() == [5, 6, 7]


def test_python_objects_reach_the_ufuncs_as_float64():
    assert fa.relu(2**70) == 2.0**70
    assert_array_equal(fa.relu([2**70, -1]), [2.0**70, 0], strict=True)
    assert_array_equal(fa.tanh_backward(np.array([0, 0.0], object), 2), [2.0, 2.0], strict=True)


def test_dates_as_labels_survive_a_file(tmp_path):
    model = fa.fit(X, [datetime.date(2024, 2, 27 + label) for label in y])
    model.save(tmp_path / "days")
    assert_same_model(fa.load(tmp_path / "days"), model)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="asked-for"):
        MODEL.save(tmp_path / "absent" / "asked-for")
