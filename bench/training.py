"""The whole default fit against each problem's tuned peer, both judged in float64."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

import fastact as fa

from . import tuning
from .harness import Cell, Figures, Harness
from .objective import objective
from .problems import Problem, catalogue

PROMISED_DISTANCE = 1e-5


def contest(_: Generator, load: Callable[[], Problem], tuned: dict[str, Any], threads: int) -> Cell:
    problem, best = load(), tuned["optimum"]
    peer = tuned["peer"][str(min(threads, len(tuned["peer"])))]
    label = "{library} {solver}".format(**peer)
    import_module(f"{peer['library']}.linear_model")  # not the peer's time to pay
    pools = ThreadpoolController()

    def fit_peer() -> np.ndarray:
        with pools.limit(limits=tuning.pool_limits(peer)):
            return tuning.fit_peer(problem, peer)

    def judge(results: dict[str, Any], _: dict[str, float]) -> Figures:
        model = results["fastact"]
        distance = objective(problem, model.theta) / best - 1
        peer_distance = objective(problem, results["peer"]) / best - 1
        figures = {
            "distance": distance,
            "iterations": model.report.n_iter,
            "peer settings": f"{label}, tol {peer['tol']:g}, {peer['threads']} thread(s)",
            "peer distance": peer_distance,
        }
        if peer_distance > tuning.ARRIVED:
            figures["note"] = "the peer stops short, and counts at the time it stops"
        if distance < -PROMISED_DISTANCE:
            figures["reference"] = "it stopped short of fastact's objective"
        if not (distance <= PROMISED_DISTANCE and model.report.converged):
            figures["failed"] = f"not converged to within {PROMISED_DISTANCE:g} of the optimum"
        if "curves" in tuned:
            summed = best * len(problem.y)
            ours = [[step.seconds, step.objective / summed - 1] for step in model.report.history]
            figures["curves"] = {"fastact": ours} | tuned["curves"]
        return figures

    fit = partial(fa.fit, problem.X, problem.y, unit=problem.unit, l2=problem.l2)
    return Cell({"fastact": fit, "peer": fit_peer}, compare=False, figures=judge, budget=0.6)


def run(harness: Harness) -> None:
    saved = tuning.saved_settings()
    for (group, name), load in catalogue(harness.options).items():
        if not harness.selects(group, name):
            continue
        tuned = saved.get(f"{group} {name}")
        if harness.options.tune:
            tuning.tune(group, name, load(), harness.threads)
        elif tuned and {peer["library"] for peer in tuned["peer"].values()} <= {*tuning.LIBRARIES}:
            harness.cell(group, name, contest, load, tuned, harness.threads)
        else:
            print(f"{group} {name}: skipped, no installed peer is tuned for it; run with --tune")
