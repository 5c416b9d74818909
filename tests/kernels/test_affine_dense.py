"""linear and loss_and_grad on dense X."""

import numpy as np
import pytest
import scipy.special
from support.affine import check_linear, check_loss_and_grad
from support.checks import assert_same_bits
from support.layouts import LAYOUTS, clean
from support.samples import UNITS, problem

import fastact as fa

EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129]
SIZES = [
    *[(m, 7, 3) for m in [0, *EDGES, 255, 257, 1025, 4099]],
    *[(35, n, 6) for n in [0, *EDGES, 257, 784, 2051]],
    *[(35, 9, k) for k in [*EDGES, 10, 11, 12, 13, 14, 257, 1001]],
    *[(1, 0, 1), (1, 1, 1), (3, 8200, 2), (3, 2, 8200), (67, 131, 70), (1030, 65, 17)],
    *[(48, 256, 128), (131, 513, 140), (50, 600, 11)],
]
TARGETS = [("softmax", False), ("softmax", True), ("sigmoid", False), ("sigmoid", True)]
TARGETS += [("linear", False)]
each_target = pytest.mark.parametrize(("unit", "soft"), TARGETS)
each_unit = pytest.mark.parametrize("unit", UNITS)


def assert_close(actual, expected):
    for left, right in zip(actual, expected, strict=True):
        np.testing.assert_allclose(left, right, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("size", [*SIZES, (5, 3, 0)], ids=str)
def test_linear_on_awkward_sizes(size, dtype, rng):
    check_linear(*problem(rng, *size, dtype, "linear")[:2])


@each_target
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_loss_and_grad_on_awkward_sizes(unit, soft, size, dtype, rng):
    # Half of the sizes run plain, and half with weights and a penalty.
    options = {"sample_weight": rng.uniform(0, 3, size[0]), "l2": 0.7} if sum(size) % 2 else {}
    check_loss_and_grad(*problem(rng, *size, dtype, unit, soft), unit=unit, **options)


@each_target
def test_gradient_matches_finite_differences(unit, soft, rng):
    theta, X, y = problem(rng, 37, 5, 3, unit=unit, soft=soft)
    options = {"unit": unit, "sample_weight": rng.uniform(0, 2, 37), "l2": 0.3}

    def loss(point):
        return fa.loss_and_grad(point, X, y, **options)[0]

    steps = 1e-5 * np.eye(theta.size).reshape(-1, *theta.shape)
    slopes = [(loss(theta + step) - loss(theta - step)) / 2e-5 for step in steps]
    grad = fa.loss_and_grad(theta, X, y, **options)[1]
    np.testing.assert_allclose(grad.ravel(), slopes, atol=1e-7)


def test_defaults_give_the_summed_unpenalised_softmax_loss(rng):
    theta, X, y = problem(rng, 50, 4, 3)
    logp = scipy.special.log_softmax(X @ theta[:, :-1].T + theta[:, -1], axis=1)
    assert fa.loss_and_grad(theta, X, y)[0] == pytest.approx(-logp[np.arange(50), y].sum())


@each_target
def test_integer_weights_act_as_repeated_rows(unit, soft, rng):
    theta, X, y = problem(rng, 70, 5, 3, unit=unit, soft=soft)
    counts = rng.integers(4, size=70)
    assert_close(
        fa.loss_and_grad(theta, X, y, unit=unit, sample_weight=counts),
        fa.loss_and_grad(theta, X.repeat(counts, 0), y.repeat(counts, 0), unit=unit),
    )


def test_soft_labels_act_as_weighted_copies(rng):
    theta, X, y = problem(rng, 70, 5, 3, soft=True)
    copies = X.repeat(3, 0), np.tile(np.arange(3), 70)
    assert_close(
        fa.loss_and_grad(theta, X, y), fa.loss_and_grad(theta, *copies, sample_weight=y.ravel())
    )


def test_two_class_softmax_is_the_sigmoid_unit(rng):
    theta, X, y = problem(rng, 70, 5, 2)
    loss, grad = fa.loss_and_grad(theta, X, y)
    assert_close((loss, grad[1:]), fa.loss_and_grad(theta[1:] - theta[:1], X, y, unit="sigmoid"))


@pytest.mark.parametrize("unit", ["sigmoid", "linear"])
def test_one_target_may_be_a_vector(unit, rng):
    theta, X, y = problem(rng, 70, 5, 1, unit=unit)
    assert_same_bits(
        fa.loss_and_grad(theta, X, y[:, 0], unit=unit), fa.loss_and_grad(theta, X, y, unit=unit)
    )


@each_target
def test_scores_in_the_thousands(unit, soft, dtype, rng):
    theta, X, y = problem(rng, 70, 5, 4, dtype, unit, soft)
    check_loss_and_grad(2000 * theta, X, y, unit=unit)


@pytest.mark.parametrize(
    ("unit", "theta", "slopes"), [("softmax", [0, 45], [1, -1]), ("sigmoid", [45], [-1])]
)
def test_confident_rows_keep_their_tiny_loss(unit, theta, slopes, dtype):
    theta = np.column_stack([theta, np.zeros(len(theta))]).astype(dtype)
    loss, grad = fa.loss_and_grad(theta, np.ones((3, 1), dtype), [1, 1, 1], unit=unit)
    np.testing.assert_allclose(loss, 3 * np.exp(-45), rtol=1e-5)
    np.testing.assert_allclose(grad, 3 * np.exp(-45) * np.outer(slopes, [1, 1]), rtol=1e-5)


@each_unit
def test_float32_totals_do_not_drift_over_a_million_rows(unit, rng):
    theta, X, y = problem(rng, 1, 2, 3, np.float32, unit)
    one = fa.loss_and_grad(theta, X, y, unit=unit)
    many = fa.loss_and_grad(theta, X.repeat(10**6, 0), y.repeat(10**6, 0), unit=unit)
    np.testing.assert_allclose(many[0], 1e6 * one[0], rtol=1e-5)
    np.testing.assert_allclose(many[1], 1e6 * one[1], rtol=1e-4)


@pytest.mark.parametrize("x_type", ["f2", "f4", "f8", "u1", "i2", "i8", "?"])
@pytest.mark.parametrize("theta_type", ["f2", "f4", "f8", "i4"])
def test_mixed_types(x_type, theta_type, rng):
    theta, X, y = problem(rng, 70, 19, 4)
    theta, X = (5 * theta).astype(theta_type), np.abs(2 * X).astype(x_type)
    check_linear(theta, X)
    check_loss_and_grad(theta, X, y, l2=0.5)


@pytest.mark.parametrize("size", [(70, 300, 1), (70, 67, 40), (1, 67, 300), (300, 1, 2)], ids=str)
def test_layout_of_x_does_not_matter_for_any_shape(size, dtype, rng):
    theta, X, y = problem(rng, *size, dtype)
    for view in (layout(X) for layout in LAYOUTS.values()):
        assert_same_bits(fa.linear(theta, view), fa.linear(theta, clean(view)))
        assert_same_bits(fa.loss_and_grad(theta, view, y), fa.loss_and_grad(theta, clean(view), y))


@pytest.mark.parametrize("column", [0, 8, 18])
def test_nan_stays_in_its_row_of_scores(column, dtype, rng):
    theta, X, _ = problem(rng, 70, 19, 5, dtype)
    theta[0] = 0
    expected = fa.linear(theta, X)
    X[[0, 37, 69], column] = expected[[0, 37, 69]] = np.nan
    assert_same_bits(fa.linear(theta, X), expected)


def test_out_may_be_an_input(dtype, rng):
    theta, X, y = problem(rng, 300, 21, 21, dtype)
    scores, objective = fa.linear(theta, X), fa.loss_and_grad(theta, X, y, l2=2.0)
    scratch = theta.copy()
    assert_same_bits(fa.loss_and_grad(scratch, X, y, l2=2.0, out=scratch), objective)
    assert_same_bits(fa.linear(theta, X, out=X), scores)
