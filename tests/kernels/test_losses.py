"""cross_entropy, binary_cross_entropy and squared_error."""

import numpy as np
import pytest
from support import reference
from support.checks import assert_same_bits, assert_ulp
from support.samples import LONG_LENGTHS, SHORT_LENGTHS, hard_rows, probabilities, real_line

import fastact as fa

INF, NAN = np.inf, np.nan


def check(name, z, y, bound=8, grad_scale=None, **options):
    """Check both results, and that asking for the gradient leaves the losses in bounds."""
    exact_losses, exact_grad = getattr(reference, name)(z, y, **options)
    losses, grad = getattr(fa, name)(z, y, return_grad=True, **options)
    alone = getattr(fa, name)(z, y, **options)
    assert losses.dtype == grad.dtype == alone.dtype == z.dtype
    assert_ulp(losses, exact_losses, bound)
    assert_ulp(alone, exact_losses, bound)
    assert_ulp(grad, exact_grad, bound, grad_scale)


class TestCrossEntropy:
    @pytest.mark.parametrize("classes", SHORT_LENGTHS + LONG_LENGTHS[1:3])
    def test_hard_labels_right_and_wrong(self, classes, dtype, rng):
        logits = hard_rows(rng, classes, dtype, copies=max(1, 200 // classes))
        for y in (logits.argmax(1), rng.integers(classes, size=len(logits))):
            check("cross_entropy", logits, y)

    @pytest.mark.parametrize("classes", [1, 2, 5, 16, 33, 8200])
    @pytest.mark.parametrize(("soft", "smoothing"), [(1, 0), (1, 0.2), (0, 0.1), (0, 1)])
    def test_soft_and_smoothed_labels(self, classes, soft, smoothing, dtype, rng):
        logits = (rng.normal(0, 3, (3, classes)) + np.array([[0], [-40], [1e5]])).astype(dtype)
        y = probabilities(rng, logits.shape, dtype) if soft else rng.integers(classes, size=3)
        check("cross_entropy", logits, y, 32, grad_scale=0.25, label_smoothing=smoothing)

    def test_one_hot_rows_act_as_labels(self, dtype, rng):
        logits, y = rng.normal(size=(40, 7)).astype(dtype), rng.integers(7, size=40)
        for kind in (dtype, np.int8, bool):
            assert_ulp(
                fa.cross_entropy(logits, np.eye(7, dtype=kind)[y]), fa.cross_entropy(logits, y), 16
            )

    @pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2", "i4", "u4", "u8", ">i4"])
    def test_labels_of_any_integer_type(self, kind, rng):
        logits, y = rng.normal(size=(37, 300)), rng.integers(min(np.iinfo(kind).max, 300), size=37)
        assert_same_bits(fa.cross_entropy(logits, y.astype(kind)), fa.cross_entropy(logits, y))

    @pytest.mark.parametrize("shape", [(5,), (0, 5), (5, 5), (2, 3, 5), (2, 0, 5)], ids=str)
    def test_classes_are_on_the_last_axis(self, shape, rng):
        logits = rng.normal(size=shape)
        check("cross_entropy", logits, rng.integers(5, size=shape[:-1]))
        check("cross_entropy", logits, probabilities(rng, shape), 32, grad_scale=0.25)

    @pytest.mark.parametrize("ignored", [-100, -1, 0, 255])
    @pytest.mark.parametrize("smoothing", [0, 0.1])
    @pytest.mark.parametrize("classes", [3, 70, 8200])
    def test_ignored_rows_are_zero_whatever_they_hold(
        self, ignored, smoothing, classes, dtype, rng
    ):
        logits, y = rng.normal(size=(9, classes)).astype(dtype), rng.integers(1, classes, size=9)
        options = {"label_smoothing": smoothing, "return_grad": True}
        losses, grad = fa.cross_entropy(logits, y, **options)
        rows = [0, 3, 4, 8]
        y[rows], losses[rows], grad[rows] = ignored, 0, 0
        logits[rows[1:]] = [[NAN], [INF], [-INF]]
        result = fa.cross_entropy(logits, y, ignore_index=ignored, **options)
        np.testing.assert_array_equal(result[0], losses)
        np.testing.assert_array_equal(result[1], grad)

    @pytest.mark.parametrize(
        ("logits", "y", "loss", "grad"),
        [
            ([2, INF, -3], 1, 0, [0, 0, 0]),
            ([2, INF, -3], 0, INF, [-1, 1, 0]),
            ([0, -INF, 0], 1, INF, [0.5, -1, 0.5]),
            ([0, -INF, -INF], 0, 0, [0, 0, 0]),
            ([INF, INF, 0], 0, NAN, [NAN] * 3),
            ([-INF, -INF, -INF], 0, NAN, [NAN] * 3),
            ([0, NAN, 0], 0, NAN, [NAN] * 3),
            ([0, 0, -INF], [0.5, 0.5, 0], np.log(2), [0, 0, 0]),
            ([0, 0, -INF], [0.5, 0, 0.5], INF, [0, 0.5, -0.5]),
            ([2, INF, -3], [0, 1.0, 0], 0, [0, 0, 0]),
            ([2, INF, -3], [0.5, 0.5, 0], INF, [-0.5, 0.5, 0]),
            ([0, 0, NAN], [0.5, 0.5, 0], NAN, [NAN] * 3),
        ],
        ids=str,
    )
    def test_special_values_stay_in_their_row(self, logits, y, loss, grad, dtype):
        batch = dtype([[1, 2, 3], logits, [1, 2, 3]])
        losses, grads = fa.cross_entropy(batch, [y] * 3, return_grad=True)
        np.testing.assert_allclose(losses[1], loss, rtol=1e-6)
        np.testing.assert_allclose(grads[1], grad, atol=1e-6)
        assert np.isfinite(losses[::2]).all()
        assert np.isfinite(grads[::2]).all()

    def test_two_classes_give_the_binary_loss(self, dtype, rng):
        z, y = rng.uniform(-80, 80, 1000).astype(dtype), rng.integers(2, size=1000)
        losses, grad = fa.cross_entropy(np.column_stack([0 * z, z]), y, return_grad=True)
        binary_losses, binary_grad = fa.binary_cross_entropy(z, y, return_grad=True)
        assert_ulp(losses, binary_losses, 16)
        assert_ulp(grad[:, 1], binary_grad, 16)


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int64, np.float32, np.float64])
def test_binary_cross_entropy_with_hard_labels(kind, dtype, rng):
    z = real_line(rng, 2000, dtype)
    y = rng.integers(2, size=z.size)
    check("binary_cross_entropy", z, y.astype(kind))
    check("binary_cross_entropy", z, (1 - y).astype(kind))


def test_binary_cross_entropy_with_soft_labels(dtype, rng):
    z = real_line(rng, 2000, dtype)
    check("binary_cross_entropy", z, rng.uniform(0.001, 0.999, z.size).astype(dtype), 16, 0.5)


def test_squared_error(dtype, rng):
    z = real_line(rng, 2000, dtype)
    check("squared_error", z, rng.permutation(z), 3)
    check("squared_error", dtype([INF, INF, 1]), dtype([INF, -INF, NAN]), 0)


def test_squared_error_does_not_overflow_before_halving(dtype):
    check("squared_error", dtype([1.2]) * np.sqrt(np.finfo(dtype).max), dtype([0]), 3)


@pytest.mark.parametrize("name", ["binary_cross_entropy", "squared_error"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 3, 5)], ids=str)
def test_elementwise_losses_keep_the_shape(name, shape, dtype, rng):
    check(name, np.asarray(rng.normal(size=shape), dtype), rng.integers(2, size=shape))


@pytest.mark.parametrize("name", ["cross_entropy", "binary_cross_entropy", "squared_error"])
@pytest.mark.parametrize("z_type", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("y_type", [np.float16, np.float32, np.float64])
def test_precision_follows_the_scores(name, z_type, y_type, rng):
    y = rng.permuted(np.tile([0.5, 0.25, 0.125, 0.125, 0], (21, 1)), axis=1).astype(y_type)
    z = rng.normal(size=y.shape).astype(z_type)
    check(name, z, y, 1 if z_type is np.float16 else 32, grad_scale=np.abs(z) + 1)


def test_targets_rounded_to_float32_still_count_as_probabilities(rng):
    y, logits = probabilities(rng, (50, 1000), np.float32), rng.normal(size=(50, 1000))
    expected = reference.cross_entropy(logits, y)[0].astype(float)
    np.testing.assert_allclose(fa.cross_entropy(logits, y), expected, rtol=1e-6)
