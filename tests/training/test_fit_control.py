"""The report, warm starts, callbacks, and fits that stop short."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import UNITS, assert_optimal, make_problem, objective, three_blobs
from scipy import sparse

import fastact as fa

pytestmark = pytest.mark.filterwarnings("error")

X, y = three_blobs()


@pytest.mark.parametrize("unit", UNITS)
def test_a_trained_model_describes_itself(unit):
    rows, target = make_problem(unit)
    options = {"unit": unit, "l2": 3.0, "sample_weight": np.linspace(0, 2, len(rows))}
    model = fa.fit(rows.astype(np.float32), target, **options)
    assert (model.unit, model.feature_names, model.theta.dtype) == (unit, None, np.float64)
    assert model.theta.shape == (4 if unit == "softmax" else 1, 7)
    assert not model.theta.flags.writeable
    assert (model.classes is None) == (unit == "linear")
    assert model.report.converged is True
    assert model.report.objective == pytest.approx(objective(model.theta, rows, target, **options))


def test_the_callback_sees_the_history():
    seen = []
    report = fa.fit(X, y, callback=seen.append).report
    assert isinstance(report.history, tuple)
    assert len(seen) == report.n_iter > 1
    assert tuple(seen) == report.history[-len(seen) :]
    assert set(np.diff([record.iteration for record in seen])) == {1}
    assert np.diff([record.objective for record in seen]).max() <= 1e-9
    assert np.diff([0] + [record.seconds for record in seen]).min() >= 0
    assert seen[-1].objective == pytest.approx(report.objective)


def test_a_callback_stops_the_fit_without_a_warning():
    model = fa.fit(X, y, callback=lambda record: True)
    assert (model.report.n_iter, model.report.converged) == (1, False)
    assert model.report.objective == pytest.approx(objective(model.theta, X, y))


def test_an_interrupt_ends_the_fit_and_the_next_one_works():
    with pytest.raises(KeyboardInterrupt):
        fa.fit(X, y, callback=lambda record: signal.default_int_handler(signal.SIGINT, None))
    assert_optimal(fa.fit(X, y), X, y)


@pytest.mark.parametrize("progress", [False, True])
def test_only_progress_prints(capsys, progress):
    fa.fit(X, y, progress=progress)
    printed = capsys.readouterr()
    assert (printed.out, bool(printed.err)) == ("", progress)


def test_running_out_of_iterations_warns():
    with pytest.warns(fa.ConvergenceWarning):
        report = fa.fit(X, y, max_iter=1).report
    assert (report.n_iter, report.converged) == (1, False)


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-10])
def test_tol_bounds_the_distance_from_the_optimum(tol):
    rows, target = make_problem(m=800, n=30, k=6)
    assert_optimal(fa.fit(rows, target, tol=tol), rows, target, within=10 * tol)


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 4), (20, 60)])
@pytest.mark.parametrize("unit", ["softmax", "sigmoid"])
def test_separable_classes_without_a_penalty_end_honestly(unit, shape, container):
    labels = np.arange(shape[0]) % (3 if unit == "softmax" else 2)
    rows = np.random.default_rng(0).normal(size=shape) + 10 * np.eye(shape[1])[labels]
    with pytest.warns(fa.ConvergenceWarning):
        model = fa.fit(container(rows), labels, unit=unit, l2=0)
    assert np.isfinite(model.theta).all()
    assert not model.report.converged
    assert model.report.n_iter < 200
    assert (model.predict(rows) == labels).all()


def test_an_underdetermined_linear_fit_interpolates():
    rows, target = make_problem("linear", m=10, n=40)
    model = fa.fit(rows, target, unit="linear", l2=0)
    np.testing.assert_allclose(model.predict(rows), target, atol=1e-8)


@pytest.mark.parametrize("as_array", [False, True])
def test_a_start_at_the_optimum_saves_iterations(as_array):
    cold = fa.fit(X + 100, y, tol=1e-10)
    warm = fa.fit(X + 100, y, init=cold.theta if as_array else cold)
    assert warm.report.n_iter <= 2 < cold.report.n_iter
    assert_optimal(warm, X + 100, y)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("unit", UNITS)
def test_a_poor_start_reaches_the_same_optimum(unit, size, fit_intercept):
    rows, target = make_problem(unit)
    start = size * np.random.default_rng(1).normal(size=(4 if unit == "softmax" else 1, 7))
    start.flags.writeable = False
    options = {"unit": unit, "fit_intercept": fit_intercept}
    model = fa.fit(rows, target, init=start, **options)
    assert_optimal(model, rows, target, **options)
    assert model.theta[:, -1].any() == fit_intercept


def test_a_start_with_other_classes_is_matched_by_label():
    theta = fa.fit(X, y, tol=1e-10).theta
    start = fa.Model(np.vstack([np.full(4, 9.0), theta]), classes=[-1, 0, 1, 2])
    model = fa.fit(X, y, init=start)
    assert model.classes.tolist() == [0, 1, 2]
    assert model.report.n_iter <= 2
    assert_optimal(model, X, y)


def test_fits_run_at_once_in_several_threads():
    problems = [make_problem(m=3000, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda problem: fa.fit(*problem), problems))
    for model, problem in zip(models, problems, strict=True):
        assert_optimal(model, *problem)
