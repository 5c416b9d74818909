"""The search for each problem's best peer: its solver, thread count and loosest tolerance."""

import json
import multiprocessing
import signal
import time
import warnings
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.multioutput import MultiOutputClassifier
from threadpoolctl import threadpool_limits

from .objective import objective, optimum
from .problems import REFERENCE_OPTIMA, Problem

SETTINGS_FILE = Path(__file__).with_name("tuned.json")
ARRIVED = 1e-4
TOLERANCES = [float(f"{digit}e{power}") for power in range(2, -11, -1) for digit in (3, 1)]
LOOSEST = {"sklearn": 0.03, "sklearnex": 300.0}  # the latter arrives at far larger values
LIBRARIES = [name for name in ("sklearnex", "sklearn") if find_spec(name)]

# library, solver, threads, tol and perhaps blas; then seconds and distance, once it has been run.
Trial = dict[str, Any]


def pool_limits(trial: Trial) -> dict[str, int]:
    """BLAS may get fewer threads: its spinning workers slow the solver's own."""
    return {"blas": trial.get("blas", trial["threads"]), "openmp": trial["threads"]}


def fit_peer(problem: Problem, trial: Trial) -> np.ndarray:
    """Θ as the peer finds it. The caller applies `pool_limits`."""
    models = import_module(f"{trial['library']}.linear_model")
    settings = {"solver": trial["solver"], "tol": trial["tol"], "random_state": 0}
    if problem.unit == "linear":
        estimator = models.Ridge(alpha=problem.l2, **settings)
    else:
        estimator = models.LogisticRegression(C=1 / problem.l2, max_iter=100_000, **settings)
    if trial["library"] == "sklearnex":
        estimator.n_jobs = trial["threads"]
    with warnings.catch_warnings(action="ignore"):
        if problem.unit == "sigmoid" and problem.y.ndim == 2:
            parts = MultiOutputClassifier(estimator).fit(problem.X, problem.y).estimators_
        else:
            parts = [estimator.fit(problem.X, problem.y)]
    return np.vstack([np.c_[np.atleast_2d(p.coef_), np.atleast_1d(p.intercept_)] for p in parts])


def _solvers(problem: Problem) -> Iterator[tuple[str, str]]:
    """The likely winners come first, since they set the time limit for the rest."""
    is_sparse = sparse.issparse(problem.X)
    if problem.unit == "linear":
        solvers = ["sparse_cg", "lsqr", *([] if is_sparse else ["cholesky", "svd"]), "sag"]
        accelerated = "auto"
    else:
        solvers = ["newton-cg", "lbfgs", "sag", "saga"]
        if not is_sparse:  # a full Hessian over a vocabulary does not fit in memory
            solvers.insert(0 if problem.X.shape[1] < 100 else 2, "newton-cholesky")
        if problem.unit == "sigmoid":
            solvers.insert(2, "liblinear")
        accelerated = "lbfgs"
    candidates = [("sklearn", solver) for solver in solvers]
    if "sklearnex" in LIBRARIES:
        candidates.insert(1, ("sklearnex", accelerated))
    yield from candidates


def _tighten(problem: Problem, best: float, start: Trial, limit: float, results: Any) -> None:
    """Lower the tolerance until the peer arrives. The alarm ends this process at the limit."""
    threadpool_limits(pool_limits(start))
    give_up = time.perf_counter() + 5 * limit + 3
    for tol in TOLERANCES[TOLERANCES.index(start["tol"]) :]:
        trial = start | {"tol": tol}
        times: list[float] = []
        while len(times) < 5 and sum(times) < 0.15:
            signal.setitimer(signal.ITIMER_REAL, limit + 0.5)
            began = time.perf_counter()
            theta = fit_peer(problem, trial)
            times.append(time.perf_counter() - began)
            signal.setitimer(signal.ITIMER_REAL, 0)
        distance = objective(problem, theta) / best - 1
        results.put(trial | {"seconds": _rounded(min(times)), "distance": _rounded(distance)})
        hopeless = distance > 10 * ARRIVED and min(times) > 0.6 * limit
        if distance <= ARRIVED or hopeless or time.perf_counter() > give_up:
            return


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _trials(problem: Problem, best: float, start: Trial, limit: float) -> list[Trial]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *(f"{name}.linear_model" for name in LIBRARIES)])
    results = context.SimpleQueue()
    child = context.Process(target=_tighten, args=(problem, best, start, limit, results))
    child.start()
    child.join()
    trials = []
    while not results.empty():
        trials.append(results.get())
    print("   ", trials[-1] if trials else f"{start}: no result in {limit:.3g} s", flush=True)
    return trials


def _near_enough(trials: list[Trial]) -> float:
    """If no peer arrives, any about as close as the closest will do, so no crawl is counted."""
    closest = min(trial["distance"] for trial in trials)
    return ARRIVED if closest <= ARRIVED else 3 * closest


def _fastest(trials: list[Trial], distance: float) -> Trial | None:
    near = (trial for trial in trials if trial["distance"] <= distance)
    return min(near, key=lambda trial: trial["seconds"], default=None)


def saved_settings() -> dict[str, Any]:
    return json.loads(SETTINGS_FILE.read_text())


def search(problem: Problem, best: float, limit: float, threads: int) -> dict[str, Any]:
    """Try every solver for up to `limit` seconds a fit, given the optimum `best`."""
    ladders: list[list[Trial]] = []
    for library, solver in _solvers(problem):
        start = {"library": library, "solver": solver, "threads": 1, "tol": LOOSEST[library]}
        if ladder := _trials(problem, best, start, limit):
            ladders.append(ladder)
            if ladder[-1]["distance"] <= ARRIVED:
                limit = min(limit, 2 * ladder[-1]["seconds"])  # more threads may yet halve it
    near = _near_enough([trial for ladder in ladders for trial in ladder])
    finalists = [trial for ladder in ladders if (trial := _fastest(ladder, near))]
    slowest_hope = threads * min(trial["seconds"] for trial in finalists)
    trials, chosen = list(finalists), {"1": _fastest(finalists, near)}
    for count in range(2, threads + 1):
        for finalist in finalists:
            if finalist["seconds"] <= slowest_hope:
                start = finalist | {"threads": count}
                for setting in (start, start | {"blas": 1}):
                    trials += _trials(problem, best, setting, min(limit, slowest_hope))
        chosen[str(count)] = _fastest(trials, near)
    curves = {
        "{library} {solver}".format(**ladder[0]): [[t["seconds"], t["distance"]] for t in ladder]
        for ladder in ladders
    }
    return {"optimum": best, "peer": chosen, "curves": curves}


def tune(group: str, name: str, problem: Problem, threads: int) -> None:
    """Save the problem's optimum and its best peers."""
    print(f"tuning {group} {name}", flush=True)
    best = REFERENCE_OPTIMA[name] if group == "reference" else optimum(problem)
    limit = 90.0 if name == "fashion-mnist" else 20.0 if group == "reference" else 8.0
    entry = search(problem, best, limit, threads)
    if group != "reference":
        del entry["curves"]
    settings = saved_settings() | {f"{group} {name}": entry}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(settings.items()))
    SETTINGS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
