"""The long-double references and the checks themselves, on which the other tests rest."""

import mpmath as mp
import numpy as np
import pytest
from support import reference
from support.checks import assert_same_bits, assert_ulp
from support.samples import hard_rows

FORMULAS = {
    "tanh": mp.tanh,
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "softplus": lambda x: mp.log(1 + mp.exp(x)),
    "log_sigmoid": lambda x: -mp.log(1 + mp.exp(-x)),
}


@pytest.fixture(autouse=True)
def _enough_digits_for_naive_formulas():
    if np.finfo(np.longdouble).nmant <= 52:
        pytest.skip("long double is no wider than double here")
    with mp.workdps(400):
        yield


def assert_agrees(values, exact):
    """A quarter of a float64 epsilon, so that the reference adds little to a measured error."""
    for value, truth in zip(np.ravel(values), exact, strict=True):
        numerator, denominator = value.as_integer_ratio()
        error = abs(mp.mpf(numerator) / denominator - truth)
        assert error <= abs(truth) * 2**-54 + mp.mpf("1e-330")


@pytest.mark.parametrize("name", FORMULAS)
def test_activations_match_mpmath(name, rng):
    x = np.concatenate([rng.normal(size=8) * scale for scale in (1e-9, 1, 15, 150)])
    formula, points = FORMULAS[name], [mp.mpf(value) for value in x]
    assert_agrees(reference.activation(name, x), map(formula, points))
    assert_agrees(reference.activation_backward(name, x, 1), [mp.diff(formula, p) for p in points])


def test_row_functions_match_mpmath(rng):
    for row in hard_rows(rng, 6, np.float64):
        if np.isfinite(row).all() and np.abs(row).max() < 1e20:
            points = [mp.mpf(value) for value in row]
            total = mp.log(mp.fsum(map(mp.exp, points)))
            p = [mp.exp(point - total) for point in points]
            assert_agrees(reference.logsumexp(row), [total])
            assert_agrees(reference.log_softmax(row), [point - total for point in points])
            assert_agrees(reference.softmax(row), p)
            label = int(row.argmax())
            loss, grad = reference.cross_entropy(row, label)
            assert_agrees(loss, [total - points[label]])
            assert_agrees(grad, [value - (i == label) for i, value in enumerate(p)])


def test_ulp_check_counts_units_in_the_last_place(dtype):
    four_off = dtype(1.5) + 4 * np.finfo(dtype).eps
    assert_ulp(four_off, 1.5, 4)
    wrong = [(four_off, 1.5), (np.nan, 1), (1, np.nan), (np.inf, 1), (1, np.inf), (0, 1e-30)]
    for actual, exact in wrong:
        with pytest.raises(AssertionError):
            assert_ulp(dtype(actual), exact, 3.5)


@pytest.mark.parametrize("other", [-0.0, 5e-324, np.nan, np.float32(0), [0.0]])
def test_bit_check_tells_near_things_apart(other):
    with pytest.raises(AssertionError):
        assert_same_bits(0.0, other)
