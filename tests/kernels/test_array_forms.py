"""Any form of input or output gives the bits that a clean array gives."""

import numpy as np
import pytest
from support.calls import ACTIVATION_CALLS, CALLS, ELEMENTWISE, LOSSES, WITH_OUT
from support.checks import as_tuple, assert_same_bits
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, clean, guarded, padded
from support.process import linux_only

import fastact as fa

SHAPES = [(19, 3), (21, 37), (2, 8200)]
SAME_SHAPE = [name for name in ACTIVATION_CALLS if not name.startswith("logsumexp")]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_layouts(name, kind, rng):
    for shape in SHAPES:
        function, arguments = CALLS[name](rng, shape, kind)
        for layout in LAYOUTS.values():
            views = [layout(argument) for argument in arguments]
            copies = [clean(view) for view in views]
            expected = function(*copies)
            assert_same_bits(function(*views), expected)
            assert_same_bits(function(views[0], *copies[1:]), expected)


@pytest.mark.parametrize("name", CALLS)
def test_inputs_are_neither_changed_nor_returned(name, dtype, rng):
    function, arguments = CALLS[name](rng, (21, 37), dtype)
    before = tuple(argument.copy() for argument in arguments)
    results = as_tuple(function(*arguments))
    assert_same_bits(tuple(arguments), before)
    assert not any(np.shares_memory(result, given) for result in results for given in arguments)


@pytest.mark.parametrize("name", ACTIVATION_CALLS | LOSSES)
def test_float_types_are_kept(name, rng):
    for kind in (np.float16, np.float32, np.float64):
        function, arguments = CALLS[name](rng, (5, 4), kind)
        assert {result.dtype.type for result in as_tuple(function(*arguments))} == {kind}


@pytest.mark.parametrize("name", [n for n in ACTIVATION_CALLS | LOSSES if "-soft" not in n])
def test_integers_and_booleans_give_float64(name, rng):
    function, arguments = CALLS[name](rng, (21, 37), np.float64)
    for kind in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i2"]:
        whole = [rng.integers(-9, 9, a.shape).astype(kind) for a in arguments if a.dtype == float]
        others = arguments[len(whole) :]
        expected = function(*(array.astype(float) for array in whole), *others)
        assert_same_bits(function(*whole, *others), expected)


@pytest.mark.parametrize("name", CALLS)
def test_lists(name, rng):
    function, arguments = CALLS[name](rng, (4, 3), np.float64)
    assert_same_bits(function(*(a.tolist() for a in arguments)), function(*arguments))


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("value", [0.5, -2, True, np.int8(3), np.float32(0.5), np.array(0.5)])
def test_scalars(name, value, rng):
    function, arguments = CALLS[name](rng, (1, 1), np.float64)
    array = np.array([value], np.float32 if isinstance(value, np.float32) else np.float64)
    count = len(arguments)
    assert_same_bits(function(*[value] * count), function(*[array] * count)[0])


@pytest.mark.parametrize("name", ELEMENTWISE | LOSSES)
def test_no_rows(name, dtype, rng):
    function, arguments = CALLS[name](rng, (3, 4), dtype)
    expected = tuple(result[:0] for result in as_tuple(function(*arguments)))
    assert_same_bits(function(*(argument[:0] for argument in arguments)), expected)


@pytest.mark.parametrize("name", WITH_OUT)
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_out_in_any_layout_is_filled_and_returned(name, kind, rng):
    for shape in SHAPES:
        function, arguments = CALLS[name](rng, shape, kind)
        expected = as_tuple(function(*arguments))[-1]
        for layout in [clean, *WRITABLE_LAYOUTS.values()]:
            out = layout(np.full_like(expected, np.nan))
            assert as_tuple(function(*arguments, out=out))[-1] is out
            assert_same_bits(clean(out), expected)


@pytest.mark.parametrize("name", WITH_OUT)
def test_gaps_in_out_are_untouched(name, dtype, rng):
    function, arguments = CALLS[name](rng, (21, 37), dtype)
    out = padded(as_tuple(function(*arguments))[-1])
    function(*arguments, out=out)
    assert np.isnan(out.base).sum() == out.base.size - out.size


@pytest.mark.parametrize("name", SAME_SHAPE)
@pytest.mark.parametrize("shape", [(19, 3), (37, 37), (3, 8200)], ids=str)
def test_out_may_overlap_an_input(name, shape, dtype, rng):
    function, arguments = CALLS[name](rng, shape, dtype)
    expected, size, margin = function(*arguments), np.prod(shape), shape[1]
    memory = np.zeros(size + 2 * margin, dtype)

    def window(shift):
        return memory[margin + shift :][:size].reshape(shape)

    outs = [window(shift) for shift in (0, 1, -1, margin, -margin)]
    outs += [window(0)[::-1], window(0)[:, ::-1], window(0).reshape(shape[::-1]).T]
    for position in (i for i, argument in enumerate(arguments) if argument.dtype == dtype):
        aliased = [*arguments[:position], window(0), *arguments[position + 1 :]]
        for out in outs:
            window(0)[...] = arguments[position]
            assert_same_bits(function(*aliased, out=out), expected)


@pytest.mark.parametrize("name", ["logsumexp", "logsumexp-axis0"])
def test_a_reduction_may_write_into_its_input(name, dtype, rng):
    function, (x,) = CALLS[name](rng, (70, 70), dtype)
    for index in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
        scratch = x.copy()
        assert_same_bits(function(scratch, out=scratch[index]), function(x))


@linux_only
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_nothing_beyond_either_end_is_touched(name, kind, rng):
    shapes = [(1, 1), (1, 7), (3, 2), (17, 3), (5, 9), (15, 15), (33, 17), (7, 65), (1, 8193)]
    for shape in shapes:
        function, arguments = CALLS[name](rng, shape, kind)
        expected = function(*arguments)
        for side, order in [("start", "C"), ("end", "C"), ("end", "F")]:
            blank = np.zeros_like(as_tuple(expected)[-1])
            options = {"out": guarded(blank, side, order)} if name in WITH_OUT else {}
            views = [guarded(argument, side, order) for argument in arguments]
            assert_same_bits(function(*views, **options), expected)


@pytest.mark.parametrize("seed", range(40))
def test_the_ufunc_short_cut_agrees_with_numpys_dispatch(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 5, 19], rng.integers(1, 5))

    def draw():
        order = rng.permutation(len(shape))
        whole = rng.normal(0, 9, 2 * shape[order]).astype(rng.choice(["f2", "f4", ">f8", "i2"]))
        steps = tuple(slice(None, None, rng.choice([1, -1, 2])) for _ in shape)
        return whole.transpose(np.argsort(order))[steps][tuple(map(slice, shape))]

    for function, arguments in ((fa.tanh, [draw()]), (fa.tanh_backward, [draw(), draw()])):
        expected = function(*arguments, casting="same_kind")  # any such keyword goes to NumPy
        assert_same_bits(function(*arguments), expected)
        out = np.empty_like(expected, order="F")
        assert function(*arguments, out=out) is out
        assert_same_bits(out, expected)
