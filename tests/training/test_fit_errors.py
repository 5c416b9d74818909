"""Bad input to fit gets an error that names the argument, the fault and the first bad row."""

import numpy as np
import pandas as pd
import pytest
from problems import (
    SPARSE_CORRUPTIONS,
    UNITS,
    corrupt_sparse,
    replaced,
    three_blobs,
    traced_peak,
)
from scipy import sparse

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")

X, y = three_blobs()
TEXT = np.array(["a", "b", "c"], object)[y]
ONE_HOT = np.eye(3)[y]
ONES = np.ones(90)
BAD_ROWS = [17, 60]

# Name: the arguments to change, then words that the message must hold.
CASES = {
    "complex X": ({"X": X + 1j}, "X", r"complex\d*"),
    "text X": ({"X": X.astype(str)}, "X"),
    "text column": ({"X": pd.DataFrame({"a": ONES, "b": TEXT})}, "X"),
    "missing cell": (
        {"X": pd.DataFrame(replaced(X, BAD_ROWS, np.nan), dtype="Float64")},
        "X",
        "17",
    ),
    "1-D X": ({"X": ONES}, "X"),
    "3-D X": ({"X": X[:, :, None]}, "X"),
    "no rows": ({"X": X[:0], "y": y[:0]}, "X|y"),
    "short y": ({"y": y[:-1]}, "y", "89", "90"),
    "3-D y": ({"y": ONE_HOT[:, :, None]}, "y"),
    "complex y": ({"y": y + 1j}, "y"),
    "one class": ({"y": 0 * y}, "y", "class(es)?"),
    "one sigmoid class": ({"y": 0 * y, "unit": "sigmoid"}, "y", "class(es)?|labels?"),
    "three sigmoid classes": ({"unit": "sigmoid"}, "y"),
    "fractional labels": ({"y": y + 0.5}, "y"),
    "NaN label": ({"y": replaced(y, BAD_ROWS, np.nan)}, "y", "17"),
    "infinite label": ({"y": replaced(y, BAD_ROWS, np.inf)}, "y", "17"),
    "None label": ({"y": replaced(TEXT, BAD_ROWS, None)}, "y", "17"),
    "NaN among text": ({"y": replaced(TEXT, BAD_ROWS, np.nan)}, "y", "17"),
    "NaN in a text list": ({"y": replaced(TEXT, BAD_ROWS, np.nan).tolist()}, "y", "17"),
    "NA label": ({"y": pd.Series(replaced(TEXT, BAD_ROWS, None), dtype="string")}, "y", "17"),
    "missing category": ({"y": pd.Categorical(replaced(TEXT, BAD_ROWS, None))}, "y", "17"),
    "NaT label": (
        {"y": replaced(y.astype("M8[D]"), BAD_ROWS, np.datetime64("NaT", "D"))},
        "y",
        "17",
    ),
    "masked label": ({"y": np.ma.array(y, mask=replaced(y < 0, BAD_ROWS, True))}, "y", "17"),
    "mixed labels": ({"y": replaced(TEXT, BAD_ROWS, 1)}, "y"),
    "row sum": ({"y": replaced(ONE_HOT, BAD_ROWS, 0.5)}, "y", "17"),
    "negative probability": ({"y": replaced(ONE_HOT, BAD_ROWS, [0.6, 0.6, -0.2])}, "y", "17"),
    "NaN probability": ({"y": replaced(ONE_HOT, BAD_ROWS, np.nan)}, "y", "17"),
    "tag of 2": ({"y": replaced(ONE_HOT, BAD_ROWS, 2), "unit": "sigmoid"}, "y", "17"),
    "NaN target": ({"y": replaced(ONES, BAD_ROWS, np.nan), "unit": "linear"}, "y", "17"),
    "text target": ({"y": TEXT, "unit": "linear"}, "y"),
    "negative weight": ({"sample_weight": replaced(ONES, BAD_ROWS, -1)}, "sample_weight", "17"),
    "NaN weight": ({"sample_weight": replaced(ONES, BAD_ROWS, np.nan)}, "sample_weight", "17"),
    "inf weight": ({"sample_weight": replaced(ONES, BAD_ROWS, np.inf)}, "sample_weight", "17"),
    "zero weights": ({"sample_weight": 0 * ONES}, "sample_weight", "zero|0"),
    "short weights": ({"sample_weight": ONES[1:]}, "sample_weight"),
    "2-D weights": ({"sample_weight": ONE_HOT}, "sample_weight"),
    "unknown class_weight": ({"class_weight": "even"}, "class_weight"),
    "negative class_weight": ({"class_weight": {0: -1}}, "class_weight"),
    "class_weight of no label": ({"class_weight": {"zero": 2}}, "class_weight"),
    "linear class_weight": ({"class_weight": "balanced", "unit": "linear"}, "class_weight"),
    "unknown unit": ({"unit": "probit"}, "unit"),
    "negative l2": ({"l2": -1}, "l2"),
    "NaN l2": ({"l2": np.nan}, "l2"),
    "text l2": ({"l2": "weak"}, "l2"),
    "negative tol": ({"tol": -1}, "tol"),
    "NaN tol": ({"tol": np.nan}, "tol"),
    "negative max_iter": ({"max_iter": -1}, "max_iter"),
    "fractional max_iter": ({"max_iter": 2.5}, "max_iter"),
    "uncallable callback": ({"callback": 3}, "callback"),
    "narrow init": ({"init": np.zeros((3, 3))}, "init"),
    "NaN init": ({"init": np.full((3, 4), np.nan)}, "init"),
    "wide init model": ({"init": fa.Model(np.zeros((3, 9)))}, "init"),
}


@pytest.mark.parametrize("case", CASES)
def test_bad_arguments(case):
    changes, *words = CASES[case]
    with pytest.raises((ValueError, TypeError), match="".join(rf"(?=.*\b({w})\b)" for w in words)):
        fa.fit(**{"X": X, "y": y, **changes})


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "container", [np.float16, np.float32, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.parametrize("unit", UNITS)
def test_non_finite_rows(unit, container, value):
    rows = container(replaced(X, (BAD_ROWS, [2, 0]), value))
    with pytest.raises(ValueError, match=r"(?=.*\bX\b)(?=.*\b17\b).*(NaN|inf)"):
        fa.fit(rows, y % 2, unit=unit)


@pytest.mark.parametrize("corruption", SPARSE_CORRUPTIONS)
def test_sparse_indices_out_of_range(corruption):
    with pytest.raises(ValueError, match=r"\bX\b"):
        fa.fit(corrupt_sparse(X, *corruption), y)


@pytest.mark.parametrize(
    ("labels", "n"),
    [
        pytest.param(np.arange(5000), 2, id="an ID column"),
        pytest.param(np.arange(5000).astype(str), 2, id="a text ID column"),
        pytest.param(np.arange(5000) % 4990, 2, id="IDs with a few repeats"),
        pytest.param(np.arange(400_004) % 100_001, 1, id="too many classes"),
        pytest.param(np.arange(3000) % 300, 1_000_000, id="too large a theta"),
    ],
)
def test_limits_are_enforced_before_the_work_starts(labels, n):
    rows = sparse.eye_array(len(labels), n, format="csr")

    def refuse():
        with pytest.raises(ValueError, match="classes"):
            fa.fit(rows, labels)

    assert traced_peak(refuse) < 64 * 2**20


def test_over_a_thousand_real_classes_are_accepted():
    labels = np.arange(4400) % 1100
    model = fa.fit(np.zeros((4400, 1)), labels)
    assert model.report.objective == pytest.approx(4400 * np.log(1100), rel=1e-5)
