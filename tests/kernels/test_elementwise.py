"""The six element-wise activations and their backward functions."""

import pickle

import numpy as np
import pytest
from support import reference
from support.checks import assert_same_bits, assert_ulp
from support.reference import ACTIVATIONS
from support.samples import any_magnitude, extremes, real_line, underflow_point

import fastact as fa

PIECEWISE_LINEAR = ["relu", "hard_tanh"]
each_activation = pytest.mark.parametrize("name", ACTIVATIONS)


def backward(name):
    return getattr(fa, f"{name}_backward")


def check_backward(name, x, dy):
    exact = reference.activation_backward(name, x, dy)
    assert_ulp(backward(name)(x, dy), exact, 0 if name in PIECEWISE_LINEAR else 8)


@each_activation
def test_value_is_within_its_bound(name, dtype, rng):
    x = real_line(rng, 15_000, dtype)
    bound = 0 if name in PIECEWISE_LINEAR else 3.5
    assert_ulp(getattr(fa, name)(x), reference.activation(name, x), bound)


@each_activation
def test_backward_is_within_its_bound(name, dtype, rng):
    x = real_line(rng, 8000, dtype)
    check_backward(name, x, rng.normal(size=x.size).astype(dtype))


@each_activation
def test_backward_with_dy_of_any_magnitude(name, dtype, rng):
    x = real_line(rng, 4000, dtype)
    check_backward(name, x, any_magnitude(rng, x.size, dtype))


@each_activation
def test_huge_dy_rescues_a_slope_that_underflows_alone(name, dtype, rng):
    x = rng.uniform(0.4, 2.1, 4000) * rng.choice([-1, 1], 4000) * underflow_point(dtype)
    dy = rng.uniform(-1, 1, 4000) * np.finfo(dtype).max
    check_backward(name, x.astype(dtype), dy.astype(dtype))


@each_activation
def test_backward_of_every_pair_of_extremes(name, dtype):
    values = extremes(dtype)
    check_backward(name, values[:, None], values[~np.isinf(values)])
    check_backward(name, dtype([[0.5]]), dtype([np.inf, -np.inf]))


@each_activation
def test_every_float16(name, rng):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = np.append(x[~np.isnan(x)], np.float16("nan"))
    dy = rng.uniform(-1000, 1000, x.size).astype(np.float16)
    value, slope = getattr(fa, name)(x), backward(name)(x, dy)
    assert value.dtype == slope.dtype == np.float16
    assert_ulp(value, reference.activation(name, x), 0.51)
    assert_ulp(slope, reference.activation_backward(name, x, dy), 0.51)


@pytest.mark.parametrize(
    ("name", "limits", "slopes"),
    [
        ("relu", [0, np.inf], [0, 1]),
        ("hard_tanh", [-1, 1], [0, 0]),
        ("tanh", [-1, 1], [0, 0]),
        ("sigmoid", [0, 1], [0, 0]),
        ("softplus", [0, np.inf], [0, 1]),
        ("log_sigmoid", [-np.inf, 0], [1, 0]),
    ],
)
def test_limits_are_exact(name, limits, slopes, dtype):
    x = dtype([-np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(getattr(fa, name)(x), [*limits, np.nan])
    np.testing.assert_array_equal(backward(name)(x, dtype(1)), [*slopes, np.nan])


def test_slope_at_a_kink_is_zero(dtype):
    assert not fa.relu_backward(dtype([0.0, -0.0]), dtype(3)).any()
    assert not fa.hard_tanh_backward(dtype([-1, 1]), dtype(3)).any()


def test_identities(dtype, rng):
    z = rng.uniform(-20, 20, 1000).astype(dtype)
    assert_ulp(fa.tanh(z), 2 * fa.sigmoid(2 * z) - 1, 8, scale=1)
    assert_ulp(fa.sigmoid(z) + fa.sigmoid(-z), np.ones(z.size), 4)
    assert_ulp(fa.log_sigmoid(z), -fa.softplus(-z), 7)
    assert_ulp(fa.softplus(z) - fa.softplus(-z), z, 8, scale=np.abs(z) + 1)


@pytest.mark.parametrize("name", ACTIVATIONS + [f"{name}_backward" for name in ACTIVATIONS])
def test_is_a_named_picklable_ufunc(name):
    function = getattr(fa, name)
    assert isinstance(function, np.ufunc)
    assert (function.__name__, function.nin) == (name, 1 + name.endswith("_backward"))
    assert pickle.loads(pickle.dumps(function)) is function


@each_activation
def test_backward_broadcasts_and_promotes(name, rng):
    x, dy = rng.normal(size=(19, 1)).astype(np.float32), rng.normal(size=37)
    full_x, full_dy = (array.astype(np.float64) for array in np.broadcast_arrays(x, dy))
    assert_same_bits(backward(name)(x, dy), backward(name)(full_x, full_dy))
    assert_same_bits(backward(name)(x, 2.0), backward(name)(x, np.full_like(x, 2)))


@each_activation
def test_where_and_masks_leave_other_elements_alone(name, dtype, rng):
    function, x, keep = getattr(fa, name), rng.normal(size=99).astype(dtype), rng.random(99) < 0.7
    out = function(x, where=keep, out=np.full_like(x, 7))
    assert_same_bits(out, np.where(keep, function(x), 7))
    masked = function(np.ma.array(x, mask=~keep))
    np.testing.assert_array_equal(masked.mask, ~keep)
    assert_same_bits(masked.compressed(), function(x[keep]))
