"""Assertions on results and on error messages."""

import re
from contextlib import contextmanager

import numpy as np
import pytest


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@np.errstate(all="ignore")
def assert_within(actual, exact, tolerance):
    """Require `actual` within `tolerance` of `exact`, with the same NaNs and infinities.

    A result below the smallest normal number may be 0.
    """
    actual, exact = np.asarray(actual), np.asarray(exact, np.longdouble)
    assert actual.shape == exact.shape
    if np.finfo(np.longdouble).eps >= np.finfo(actual.dtype).eps:
        pytest.skip("long double is too narrow here to be a reference")
    excess = np.abs(actual - exact) / tolerance
    good = (
        (np.isfinite(exact) & (excess <= 1))
        | (actual == exact.astype(actual.dtype))
        | (np.isnan(actual) & np.isnan(exact))
        | ((actual == 0) & (np.abs(exact) < np.finfo(actual.dtype).smallest_normal))
    )
    if not good.all():
        worst = np.unravel_index(np.argmax(np.where(good, 0, excess)), good.shape)
        raise AssertionError(
            f"{np.count_nonzero(~good)} of {good.size} wrong; at {tuple(map(int, worst))} got "
            f"{actual[worst]!r} for {exact[worst]!r}, {excess[worst]:.3g} times the tolerance"
        )


@np.errstate(all="ignore")
def assert_ulp(actual, exact, bound, scale=None):
    """Require at most `bound` units in the last place of `scale`, by default of `exact`."""
    info = np.finfo(np.asarray(actual).dtype)
    size = np.abs(np.asarray(exact if scale is None else scale, np.longdouble))
    _, exponent = np.frexp(np.clip(size, info.smallest_normal, info.max))
    assert_within(actual, exact, np.ldexp(np.longdouble(bound), exponent - 1 - info.nmant))


def assert_same_bits(actual, expected):
    """Require equal types, shapes and values, signs of zero included. All NaNs are alike."""
    for left, right in zip(as_tuple(actual), as_tuple(expected), strict=True):
        left, right = np.asarray(left), np.asarray(right)
        assert (left.dtype, left.shape) == (right.dtype, right.shape)
        if left.tobytes() != right.tobytes():
            np.testing.assert_array_equal(left, right)
            assert ((np.signbit(left) == np.signbit(right)) | np.isnan(left)).all()


@contextmanager
def rejects(argument, row=None):
    """Expect a refusal that names `argument` (a pattern) and, if given, `row`."""
    with pytest.raises((ValueError, TypeError), match=rf"\b({argument})\b") as caught:
        yield
    if row is not None:
        assert re.search(rf"\b{row}\b", str(caught.value))
