"""Valid input raises no floating-point flag, and the caller's mode survives a call."""

import ctypes
import itertools
import platform

import numpy as np
import pytest
from support.calls import ACTIVATION_CALLS, CALLS, LOSSES, ready_calls
from support.checks import as_tuple
from support.process import linux_only
from support.samples import extremes

import fastact as fa

ROUND_UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}


def arithmetic_mode():
    """Whether sums round upward, and whether subnormal results and operands survive."""
    one, tiny = np.float64(1), np.finfo(np.float64).smallest_normal
    with np.errstate(all="ignore"):
        return one + tiny > one, tiny / 2 * 2 == tiny


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ACTIVATION_CALLS | LOSSES)
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_extreme_input_raises_nothing(name, kind, rng):
    x = np.array(list(itertools.product(extremes(kind), repeat=2)))
    function, arguments = CALLS[name](rng, x.shape, kind)
    with np.errstate(all="raise"):
        result = as_tuple(function(x, *arguments[1:]))[0]
        assert set(np.geterr().values()) == {"raise"}
    assert np.isnan(result).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["sigmoid", "softmax", "cross_entropy", "loss_and_grad-softmax"])
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_underflow_in_a_threaded_call_raises_nothing(name, kind, rng):
    fa.set_num_threads(2)
    function, (first, *others) = CALLS[name](rng, (4099, 67), kind)
    first *= 200
    with np.errstate(all="raise"):
        results = as_tuple(function(first, *others))
    assert all(np.isfinite(result).all() for result in results)


@pytest.mark.parametrize("threads", [1, 2])
def test_default_mode_is_kept(threads):
    fa.set_num_threads(threads)
    for call in ready_calls((3, 5), CALLS) + ready_calls():
        call()
        assert arithmetic_mode() == (False, True)


@linux_only
@pytest.mark.skipif(platform.machine() not in ROUND_UPWARD, reason="unknown rounding constants")
def test_a_chosen_rounding_mode_is_kept():
    set_rounding = ctypes.CDLL("libm.so.6").fesetround
    calls = ready_calls((3, 5), CALLS)
    assert set_rounding(ROUND_UPWARD[platform.machine()]) == 0
    try:
        for call in calls:
            call()
            assert arithmetic_mode() == (True, True)
    finally:
        set_rounding(0)
