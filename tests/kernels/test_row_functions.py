"""softmax, log_softmax, logsumexp and the two row backwards."""

import itertools

import numpy as np
import pytest
import scipy.special
from support import reference
from support.checks import assert_same_bits, assert_ulp, assert_within
from support.layouts import LAYOUTS, clean
from support.samples import LONG_LENGTHS, SHORT_LENGTHS, hard_rows

import fastact as fa

NORMALISERS = ["softmax", "log_softmax"]
ROW_FUNCTIONS = [*NORMALISERS, "logsumexp"]
AXES = [0, 1, 2, 3, -1, -3, (1,), (0, 1), (2, 3), (1, 2), (0, 2), (3, 0), (-1, 1, 0), (), None]
INF, NAN = np.inf, np.nan


def check(name, x, axis=-1, bound=8, transposed_too=False, **options):
    exact = getattr(reference, name)(x, axis, **options)
    scale = None
    if name == "logsumexp":
        top = x.max(axis, initial=-INF, **options)
        scale = np.maximum(np.abs(exact), np.abs(top))
    results = [getattr(fa, name)(x, axis, **options)]
    if transposed_too:
        options = {key: value.T.copy() for key, value in options.items()}
        results.append(getattr(fa, name)(x.T.copy(), 0, **options).T)
    for result in results:
        assert result.dtype == x.dtype
        assert_ulp(result, exact, bound, scale)


@pytest.mark.parametrize("name", ROW_FUNCTIONS)
class TestAccuracy:
    @pytest.mark.parametrize("length", SHORT_LENGTHS + LONG_LENGTHS)
    def test_hard_rows_on_either_axis(self, name, length, dtype, rng):
        x = hard_rows(rng, length, dtype, copies=max(1, 200 // length))
        check(name, x, transposed_too=True)

    @pytest.mark.parametrize("level", [-0.1, -17.0])
    def test_long_sum_of_equal_terms_does_not_drift(self, name, level, dtype):
        x = np.full((2, 100_003), level, dtype)
        x[0, 0] = x[1, -1] = 0
        check(name, x, transposed_too=True)

    @pytest.mark.parametrize("length", [1, 3, 17, 100, 8193])
    def test_float16_is_computed_wider(self, name, length, rng):
        check(name, rng.normal(0, 3, (5, length)).astype(np.float16), -1, 0.51, True)

    @pytest.mark.parametrize("axis", AXES, ids=str)
    def test_any_axes(self, name, axis, dtype, rng):
        x = rng.normal(0, 10, (3, 5, 2, 19)).astype(dtype)
        check(name, x, axis)
        check(name, x, axis, where=rng.random((5, 1, 19)) < 0.7)

    @pytest.mark.parametrize("length", [1, 2, 3, 4])
    def test_every_short_row_of_special_values(self, name, length, dtype):
        x = np.array(list(itertools.product([-INF, -1, 2, INF, NAN], repeat=length)), dtype)
        check(name, x, transposed_too=True)

    @pytest.mark.parametrize("length", [17, 70, 8200])
    @pytest.mark.parametrize("background", [0, -INF])
    def test_special_values_at_either_end_of_a_row(self, name, length, background, dtype):
        ends = np.array(list(itertools.product([-INF, 2, INF, NAN], repeat=2)))
        x = np.full((len(ends), length), background, dtype)
        x[:, [0, -1]] = ends
        check(name, x, transposed_too=True)

    @pytest.mark.parametrize("length", [1, 2, 7, 16, 33, 300, 8200])
    def test_excluded_entries_take_no_part(self, name, length, dtype, rng):
        x = rng.normal(-200, 10, (9, length)).astype(dtype)
        keep = rng.random(x.shape) < 0.6
        keep[0], keep[1], keep[2, :-1], keep[3, 1:] = False, True, False, False
        x[~keep] = rng.choice([NAN, INF, -INF, 1e30], np.count_nonzero(~keep))
        check(name, x, transposed_too=True, where=keep)

    def test_special_values_beside_excluded_entries(self, name, dtype):
        x = np.array(list(itertools.product([-INF, 2, INF, NAN], repeat=3)), dtype)
        for keep in itertools.product([False, True], repeat=3):
            check(name, x, where=np.array(keep))


@pytest.mark.parametrize("name", ROW_FUNCTIONS)
class TestInterface:
    def test_default_axis_matches_scipy(self, name, rng):
        x = rng.normal(size=(3, 4, 5))
        expected = getattr(scipy.special, name)(x, axis=None if name == "logsumexp" else -1)
        np.testing.assert_allclose(getattr(fa, name)(x), expected, rtol=1e-13, strict=True)

    def test_a_mask_acts_as_where(self, name, dtype, rng):
        function, x = getattr(fa, name), rng.normal(size=(6, 21)).astype(dtype)
        mask, keep = rng.random(x.shape) < 0.3, rng.random(21) < 0.7
        mask[0] = True
        masked = np.ma.array(np.where(mask, NAN, x), mask=mask)
        assert type(function(masked, -1)) is np.ndarray
        assert_same_bits(function(masked, -1), function(x, -1, where=~mask))
        assert_same_bits(function(masked, 0, where=keep), function(x, 0, where=keep & ~mask))
        assert_same_bits(function(np.ma.array(x), -1), function(x, -1))
        np.testing.assert_array_equal(masked.mask, mask)

    @pytest.mark.parametrize("where", [True, False, [True, False, True], [[True], [False]]])
    def test_where_broadcasts(self, name, where, rng):
        function, x = getattr(fa, name), rng.normal(size=(2, 3))
        full = np.broadcast_to(where, x.shape).copy()
        assert_same_bits(function(x, -1, where=where), function(x, -1, where=full))

    @pytest.mark.parametrize("axis", [0, 1, 2, (0, 1), (0, 2), None], ids=str)
    def test_layout_does_not_matter_on_any_axes(self, name, axis, dtype, rng):
        function, x = getattr(fa, name), rng.normal(size=(5, 18, 35)).astype(dtype)
        views = [x.transpose(order) for order in itertools.permutations(range(3))]
        views += [layout(x) for layout in LAYOUTS.values()]
        views += [np.broadcast_to(x[..., :1], x.shape)]
        for view in views:
            assert_same_bits(function(view, axis), function(clean(view), axis))

    @pytest.mark.parametrize("shape", [(0,), (2, 0), (0, 2), (0, 0), (2, 0, 3)], ids=str)
    @pytest.mark.parametrize("axis", [0, -1, None])
    def test_empty(self, name, shape, axis, dtype):
        check(name, np.empty(shape, dtype), axis)


@pytest.mark.parametrize("axis", AXES, ids=str)
def test_logsumexp_keepdims(axis, rng):
    x = rng.normal(size=(3, 5, 2, 4))
    expected = np.reshape(fa.logsumexp(x, axis), x.sum(axis, keepdims=True).shape)
    assert_same_bits(fa.logsumexp(x, axis, keepdims=True), expected)
    out = np.full_like(expected, NAN)
    assert fa.logsumexp(x, axis, keepdims=True, out=out) is out
    assert_same_bits(out, expected)


@pytest.mark.parametrize("value", [-INF, -3.5, INF])
def test_a_lone_entry_has_all_the_probability(value):
    assert (fa.softmax([value])[0], fa.log_softmax([value])[0]) == (1, 0)
    assert fa.logsumexp([value]) == value


@pytest.mark.parametrize("x", [3, 3.0, np.float32(3), np.array(3.0)], ids=repr)
def test_zero_dimensional_input(x):
    results = [fa.softmax(x, None), fa.log_softmax(x, None), fa.logsumexp(x)]
    assert [np.shape(result) for result in results] == [()] * 3
    assert results == [1, 0, 3]


@pytest.mark.parametrize("name", NORMALISERS)
class TestTemperature:
    @pytest.mark.parametrize("temperature", [0.07, 0.5, 3, np.float32(1.3), 1e4])
    @pytest.mark.parametrize("length", [2, 37, 8200])
    def test_divides_the_scores(self, name, temperature, length, dtype, rng):
        x = (rng.normal(size=(3, length)) + np.array([[0], [-50], [1e6]])).astype(dtype)
        options = {"where": rng.random(x.shape) < 0.9, "temperature": temperature}
        exact = getattr(reference, name)(x, **options)
        # Rounding (x - max) / temperature moves each exponential by this many epsilons.
        spread = np.ptp(x, axis=1, keepdims=True) / temperature
        tolerance = (8 + 2 * spread) * np.finfo(dtype).eps * np.abs(exact)
        assert_within(getattr(fa, name)(x, **options), exact, tolerance)

    @pytest.mark.parametrize("temperature", [5e-324, 1e-300, 1e-42, 1e-30, 1e30, 1e42, 1e308])
    def test_extreme_temperature(self, name, temperature, dtype):
        x = dtype([[1, 3, 2], [3, 3, -1], [0, 0, 0], [1, -INF, 2], [1, INF, 2], [1, NAN, 2]])
        check(name, x, temperature=temperature)

    @pytest.mark.parametrize("size", ["max", "smallest_normal", "smallest_subnormal"])
    def test_scores_as_extreme_as_the_temperature(self, name, size, dtype):
        size = getattr(np.finfo(dtype), size)
        check(name, dtype([size, -size, 0]), temperature=float(size))


@pytest.mark.parametrize("name", NORMALISERS)
@pytest.mark.parametrize("shift", [-30_000, -100, 1, 700, 30_000])
def test_a_shift_is_ignored(name, shift, dtype, rng):
    x = (rng.integers(-1000, 1000, (20, 23)) / 64).astype(dtype)
    assert_ulp(getattr(fa, name)(x + shift), getattr(fa, name)(x), 16)


def test_two_classes_give_the_sigmoid(dtype, rng):
    z = rng.uniform(-80, 80, 1000).astype(dtype)
    pairs = np.column_stack([np.zeros_like(z), z])
    assert_ulp(fa.softmax(pairs)[:, 1], fa.sigmoid(z), 11.5)
    assert_ulp(fa.log_softmax(pairs)[:, 1], fa.log_sigmoid(z), 11.5)
    assert_ulp(fa.logsumexp(pairs, 1), fa.softplus(z), 11.5)


@pytest.mark.parametrize("name", NORMALISERS)
class TestBackward:
    @pytest.mark.parametrize(
        ("shape", "axis"),
        [((19, length), -1) for length in (0, 1, 2, 3, 8, 15, 17, 64, 129)]
        + [((2, 16385), 1), ((16385, 2), 0), ((7, 33), 0)]
        + [((3, 5, 2, 19), axis) for axis in (1, (0, 2), (2, 3), None)],
        ids=str,
    )
    def test_matches_the_formula(self, name, shape, axis, dtype, rng):
        output = getattr(reference, name)(rng.normal(0, 3, shape), axis).astype(dtype)
        dy = rng.normal(1, 1, shape).astype(dtype)
        if name == "softmax":
            p = reference.wide(output)
            terms = p * dy
        else:
            p = np.exp(reference.wide(output))
            terms = reference.wide(dy)
        size = np.abs(terms) + p * reference.total(np.abs(terms), axis)
        result = getattr(fa, f"{name}_backward")(output, dy, axis)
        assert result.dtype == dtype
        assert_ulp(result, terms - p * reference.total(terms, axis), 16, scale=size)

    def test_matches_finite_differences(self, name, rng):
        forward, (x, dy) = getattr(fa, name), rng.normal(size=(2, 11))
        steps = 1e-6 * np.eye(11)
        expected = (forward(x + steps) - forward(x - steps)) @ dy / 2e-6
        result = getattr(fa, f"{name}_backward")(forward(x), dy)
        np.testing.assert_allclose(result, expected, atol=1e-8)

    def test_impossible_entries_and_nan_rows(self, name, dtype):
        output = getattr(fa, name)(dtype([[0, -INF, 0], [0, NAN, 0], [1, 2, 3]]))
        dy = dtype([[1, 0, 3], [1, 1, 1], [1, NAN, 1]])
        first = [-0.5, 0, 0.5] if name == "softmax" else [-1, 0, 1]
        result = getattr(fa, f"{name}_backward")(output, dy)
        np.testing.assert_allclose(result, [first, [NAN] * 3, [NAN] * 3], rtol=1e-5)
