"""Training and prediction on read-only memory maps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import UNITS, assert_optimal, make_problem, traced_peak

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")


def mapped(folder, X):
    np.save(folder / "rows.npy", X)
    return np.load(folder / "rows.npy", mmap_mode="r")


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("unit", UNITS)
def test_a_map_gives_the_in_memory_result(tmp_path, unit, dtype):
    X, y = make_problem(unit, m=5003)
    X = np.clip(128 + 30 * X, 0, 255).astype(dtype)
    rows = mapped(tmp_path, X)
    model = fa.fit(rows, y, unit=unit)
    assert_optimal(model, X, y, unit=unit)
    assert_array_equal(model.decision_function(rows), model.decision_function(X), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_narrow_types_are_widened_in_blocks(tmp_path, dtype):
    X = np.random.default_rng(0).integers(256, size=(300_000, 128), dtype=np.uint8)
    rows, y = mapped(tmp_path, X.astype(dtype)), np.arange(len(X)) % 3
    assert traced_peak(lambda: fa.fit(rows, y).predict(rows)) < rows.nbytes
