"""The bits depend on neither the thread count nor the place in the batch."""

import numpy as np
import pytest
from support.calls import ALONG_COLUMNS, ALONG_ROWS, CALLS, ELEMENTWISE, THREADED_SHAPE
from support.checks import assert_same_bits
from support.samples import hard_rows, problem, real_line

import fastact as fa


def assert_same_on_any_thread_count(function, *arguments):
    fa.set_num_threads(1)
    expected = function(*arguments)
    for count in (2, 3, 7):
        fa.set_num_threads(count)
        assert_same_bits(function(*arguments), expected)


@pytest.mark.parametrize("name", CALLS)
def test_thread_count(name, dtype, rng):
    function, arguments = CALLS[name](rng, THREADED_SHAPE, dtype)
    assert_same_on_any_thread_count(function, *arguments)


@pytest.mark.parametrize(
    "name",
    ["softmax", "log_softmax-where", "logsumexp", "softmax_backward", "cross_entropy"]
    + [f"{name}-axis0" for name in ("softmax", "logsumexp", "log_softmax_backward")],
)
@pytest.mark.parametrize("shape", [(1, 400_003), (3, 130_001), (130_001, 3)], ids=str)
def test_thread_count_with_very_long_or_very_short_rows(name, shape, dtype, rng):
    function, arguments = CALLS[name](rng, shape, dtype)
    assert_same_on_any_thread_count(function, *arguments)


@pytest.mark.parametrize("size", [(100_003, 2, 2), (70, 5003, 9), (1031, 33, 300)], ids=str)
def test_thread_count_with_tall_wide_or_many_class_problems(size, dtype, rng):
    assert_same_on_any_thread_count(fa.loss_and_grad, *problem(rng, *size, dtype))


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_position_of_an_element(name, dtype, rng):
    x = real_line(rng, 100, dtype)
    function, arguments = CALLS[name](rng, x.shape, dtype)
    arguments[0] = x
    expected = function(*arguments)
    choices = [rng.permutation(x.size), *(np.s_[start : 2 * start + 1] for start in range(35))]
    for chosen in [*choices, *range(0, x.size, 7)]:
        assert_same_bits(function(*(a[chosen] for a in arguments)), expected[chosen])


@pytest.mark.parametrize("name", ALONG_ROWS | ALONG_COLUMNS)
@pytest.mark.parametrize("length", [1, 2, 3, 8, 10, 16, 17, 33, 64, 130, 8200])
def test_position_of_a_row(name, length, dtype, rng):
    x = hard_rows(rng, length, dtype, copies=4 if length < 1000 else 1)
    x[5, 0], x[11, -1] = np.nan, np.inf
    function, arguments = CALLS[name](rng, x.shape, dtype)
    if "backward" not in name:
        arguments[0] = x

    def on_rows(chosen):
        if name in ALONG_ROWS:
            return function(*(a[chosen] for a in arguments))
        return function(*(a[chosen].T.copy() for a in arguments)).T

    expected = on_rows(np.s_[:])
    choices = [rng.permutation(len(x)), np.s_[1:], np.s_[3:6], np.s_[-1:]]
    for chosen in [*choices, *range(0, len(x), 3)]:
        assert_same_bits(on_rows(chosen), expected[chosen])
