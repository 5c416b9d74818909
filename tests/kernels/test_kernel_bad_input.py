"""Bad input gets an error that names the argument and the first row concerned."""

import numpy as np
import pytest
from support.calls import CALLS, ELEMENTWISE, WITH_OUT
from support.checks import as_tuple, rejects
from support.layouts import read_only
from support.samples import UNITS, problem

import fastact as fa

ONES = np.ones((6, 4))
HALVES = np.full((6, 2), 0.5)
LABELS = np.zeros(6, int)
THETA = np.ones((2, 5))
VALID = {
    "softmax": {"x": ONES},
    "log_softmax": {"x": ONES},
    "logsumexp": {"x": ONES},
    "softmax_backward": {"p": ONES / 4, "dy": ONES},
    "log_softmax_backward": {"logp": -ONES, "dy": ONES},
    "cross_entropy": {"logits": ONES, "y": LABELS},
    "binary_cross_entropy": {"z": ONES, "y": ONES},
    "squared_error": {"z": ONES, "y": ONES},
    "linear": {"theta": THETA, "X": ONES},
    "loss_and_grad": {"theta": THETA, "X": ONES, "y": LABELS, "sample_weight": np.ones(6)},
}
ROW_FUNCTIONS = list(VALID)[:3]
BACKWARDS = list(VALID)[3:5]
# For each group of functions, an argument and values that it must refuse.
INVALID = [
    (ROW_FUNCTIONS + BACKWARDS, "axis", [2, -3, (0, 0), (1, -1), (0, 2), 1.5, "rows"]),
    (ROW_FUNCTIONS, "where", [np.ones(3, bool), np.ones((2, 6, 4), bool), "yes"]),
    (ROW_FUNCTIONS[:2], "temperature", [0, -0.0, -1, -np.inf, np.nan, "hot", 1j]),
    (BACKWARDS, "dy", [ONES[:5], ONES[:, :3], ONES.T]),
    (["cross_entropy"], "label_smoothing", [-0.1, 1.1, np.nan, "some"]),
    (["cross_entropy"], "ignore_index", [0.5, "none"]),
    (["cross_entropy"], "y", [LABELS[:5], LABELS[:1], LABELS + 0.5, HALVES, ONES[:5] / 4]),
    (["binary_cross_entropy", "squared_error"], "y", [ONES[:5], ONES.T, ONES[:, 0]]),
    (["linear", "loss_and_grad"], "theta", [THETA[:, :4], np.ones((2, 6)), THETA[None], 1.0]),
    (["linear", "loss_and_grad"], "X", [ONES[:, :3], ONES[None], 1.0]),
    (["loss_and_grad"], "y", [LABELS[:5], LABELS + 0.5, ONES / 4, HALVES[:5]]),
    (["loss_and_grad"], "unit", ["tanh", None]),
    (["loss_and_grad"], "l2", [-1, np.nan, np.inf, "much"]),
    (["loss_and_grad"], "sample_weight", [np.zeros(6), np.ones(5), HALVES]),
]
# A fault in the first row and a later one; the long case puts them on different threads.
each_fault_position = pytest.mark.parametrize(
    ("rows", "faulty"), [(70, [37, 53]), (60_000, [29_989, 30_011, 59_998])], ids=["short", "long"]
)


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [(n, argument, v) for names, argument, values in INVALID for n in names for v in values],
)
def test_invalid_argument(name, argument, value):
    getattr(fa, name)(**VALID[name])
    with rejects(argument):
        getattr(fa, name)(**VALID[name] | {argument: value})


@pytest.mark.parametrize(("name", "argument"), [(n, a) for n in VALID for a in VALID[n]])
@pytest.mark.parametrize("kind", [complex, str, bytes, "datetime64[s]"])
def test_input_that_is_not_real_numbers(name, argument, kind):
    with rejects(argument):
        getattr(fa, name)(**VALID[name] | {argument: VALID[name][argument].astype(kind)})


@pytest.mark.parametrize("name", ROW_FUNCTIONS)
@pytest.mark.parametrize("x", [None, "12", [1.0, None], [[1.0, 2.0], [3.0]]], ids=repr)
def test_input_that_is_no_array(name, x):
    with rejects("x"):
        getattr(fa, name)(x)


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("x", [1j, np.ones(2, np.complex64), "1", ["1.5"], None], ids=repr)
def test_ufuncs_refuse_what_is_not_real_numbers(name, x):
    function = getattr(fa, name)
    with pytest.raises(TypeError):
        function(*[x] * function.nin)


@pytest.mark.parametrize("name", ["binary_cross_entropy", "squared_error"])
def test_a_column_of_scores_is_not_broadcast_against_a_vector(name):
    with rejects("y"):
        getattr(fa, name)(np.ones((6, 1)), np.ones(6))


@pytest.mark.parametrize("name", WITH_OUT)
def test_unusable_out(name, rng):
    function, arguments = CALLS[name](rng, (6, 4), np.float64)
    good = as_tuple(function(*arguments))[-1]
    for out in (
        good[:-1],
        good[..., 1:],
        np.zeros(good.shape, int),
        read_only(good),
        good.tolist(),
    ):
        # NumPy words the errors of ufuncs.
        with rejects(r"\w+" if name in ELEMENTWISE else "out"):
            function(*arguments, out=out)


@each_fault_position
class TestFirstFaultyRow:
    @pytest.fixture(autouse=True)
    def _several_threads(self):
        fa.set_num_threads(4)

    @staticmethod
    def assert_both_refuse(theta, X, y, row):
        with rejects("y", row):
            fa.cross_entropy(fa.linear(theta, X), y)
        with rejects("y", row):
            fa.loss_and_grad(theta, X, y)

    @pytest.mark.parametrize("label", [-1, 3, 2**32, -(2**63), np.uint64(2**64 - 1)])
    def test_label_out_of_range(self, rows, faulty, label, rng):
        theta, X, y = problem(rng, rows, 4, 3)
        y = y.astype(np.asarray(label).dtype)
        y[faulty] = label
        self.assert_both_refuse(theta, X, y, faulty[0])

    def test_ignore_index_excuses_no_other_label(self, rows, faulty):
        y = np.full(rows, -100)
        y[faulty] = -1
        with rejects("y", faulty[0]):
            fa.cross_entropy(np.zeros((rows, 3)), y, ignore_index=-100)

    @pytest.mark.parametrize(
        "target",
        [[0, 0, 0], [0.5, 0.5, 0.1], [0.3, 0.3, 0.3], [1.5, -0.5, 0], [np.nan, 1, 0], [np.inf] * 3],
        ids=str,
    )
    def test_target_row_that_is_no_distribution(self, rows, faulty, target, dtype, rng):
        theta, X, y = problem(rng, rows, 4, 3, dtype, soft=True)
        y[faulty] = target
        self.assert_both_refuse(theta, X, y, faulty[0])

    @pytest.mark.parametrize("target", [-1, -0.01, 1.01, 2, np.inf])
    def test_binary_target_out_of_range(self, rows, faulty, target, rng):
        theta, X, y = problem(rng, rows, 4, 1, unit="sigmoid")
        y = y[:, 0].astype(type(target))
        y[faulty] = target
        with rejects("y", faulty[0]):
            fa.binary_cross_entropy(X[:, 0], y)
        with rejects("y", faulty[0]):
            fa.loss_and_grad(theta, X, y, unit="sigmoid")

    @pytest.mark.parametrize("unit", UNITS)
    @pytest.mark.parametrize("argument", ["X", "y", "sample_weight"])
    @pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
    def test_training_data_that_is_not_finite(self, rows, faulty, unit, argument, value, rng):
        theta, X, y = problem(rng, rows, 4, 1 if unit == "sigmoid" else 3, np.float32, unit, True)
        data = {"X": X, "y": y, "sample_weight": np.ones(rows)}
        data[argument].reshape(rows, -1)[faulty, -1] = value
        with rejects(argument, faulty[0]):
            fa.loss_and_grad(theta, unit=unit, **data)

    def test_negative_weight(self, rows, faulty, rng):
        weights = np.ones(rows)
        weights[faulty] = -1e-3
        with rejects("sample_weight", faulty[0]):
            fa.loss_and_grad(*problem(rng, rows, 4, 3), sample_weight=weights)
