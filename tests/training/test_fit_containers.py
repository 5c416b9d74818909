"""Containers that carry names, and values at the edge of float64."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from problems import assert_same_model, three_blobs

import fastact as fa

X, Y = three_blobs()


def test_xarray():
    model = fa.fit(xr.DataArray(X), xr.DataArray(Y))
    assert_same_model(model, fa.fit(X, Y))
    np.testing.assert_array_equal(model.predict(xr.DataArray(X).chunk(30)), model.predict(X))


def test_a_pandas_row_is_checked_by_name():
    frame = pd.DataFrame(X, columns=["p", "q", "r"])
    model = fa.fit(frame, Y)
    assert model.predict(frame.iloc[0]) == model.predict(X[0])
    with pytest.raises(ValueError, match="another order"):
        model.predict(frame.iloc[0][["r", "q", "p"]])


def test_indicator_columns_name_the_classes():
    labels = np.array(["a", "b", "c"])[Y]
    model = fa.fit(X, pd.get_dummies(labels), class_weight={"a": 2})
    assert model.classes.tolist() == ["a", "b", "c"]
    expected = fa.fit(X, labels, class_weight={"a": 2})
    np.testing.assert_allclose(model.theta, expected.theta, atol=1e-6)


def test_huge_integer_labels_stay_apart():
    labels = [-1, 2**63 + 1, 2**63 + 2]
    assert fa.fit(X, [labels[i] for i in Y]).classes.tolist() == labels


@pytest.mark.parametrize(
    ("cause", "arguments"),
    [
        ("single class", {"X": X, "y": np.zeros((90, 2)), "unit": "sigmoid"}),
        ("overflows", {"X": X, "y": Y * 1e160, "unit": "linear"}),
        ("underflows", {"X": X * 1e-170, "y": Y, "l2": 0}),
    ],
)
def test_refusals(cause, arguments):
    with pytest.raises(ValueError, match=cause):
        fa.fit(**arguments)


def test_a_vanishing_column_is_harmless_under_a_penalty():
    model = fa.fit(np.column_stack([X, X[:, 0] * 1e-170]), Y)
    assert model.report.objective == pytest.approx(fa.fit(X, Y).report.objective)


def test_float32_rows_with_a_large_offset_keep_their_digits():
    times = (1.7e9 + 128 * np.arange(200)).astype(np.float32)[:, None]
    y = (times[:, 0].astype(np.float64) - 1.7e9) / 1000
    np.testing.assert_allclose(fa.fit(times, y, unit="linear").predict(times), y, atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, lambda ids: pd.Series(ids).astype(str)])
def test_a_long_id_column_is_refused_from_a_part_of_it(container):
    with pytest.raises(ValueError, match="more than the limit of 100,000 classes"):
        fa.fit(np.zeros((500_000, 1)), container(np.arange(500_000)))
