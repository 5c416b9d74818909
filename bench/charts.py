"""The images: the activations, and from saved results the headline ratios and convergence."""

from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure

import fastact as fa

from . import report
from .report import Run

OURS = "#c2410c"
DISTANCE_FLOOR = 1e-7  # the reference optima have seven digits
HEADLINES = {
    ("kernels", "activation"): "Activations",
    ("kernels", "backward"): "Backwards",
    ("kernels", "loss"): "Losses",
    ("gradient", "fashion-mnist"): "loss_and_grad, Fashion-MNIST",
    ("gradient", "k ≤ 16"): "loss_and_grad, up to 16 classes",
    ("training", "reference"): "fit, public data sets",
    ("training", "generated"): "fit, generated problems",
    ("inference", "one row"): "predict_proba, one row",
    ("inference", "large wide"): "predict_proba, large batch",
}


def _activations() -> Figure:
    figure, x = Figure((9, 5), layout="constrained"), np.linspace(-4, 4, 801)
    names = ["relu", "hard_tanh", "tanh", "sigmoid", "softplus", "log_sigmoid"]
    for axes, name in zip(figure.subplots(2, 3, sharex=True).flat, names, strict=True):
        axes.plot(x, getattr(fa, name)(x), color=OURS, label="f(x)")
        axes.plot(x, getattr(fa, f"{name}_backward")(x, 1.0), "--", color="gray", label="f′(x)")
        axes.set_title(name)
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    return figure


def _headlines(runs: list[Run]) -> Figure | None:
    means = {
        (label, run["threads"]): geometric_mean(map(report.ratio, report.timed(cells)))
        for run in runs
        for group, cells in report.groups(run)
        if (label := HEADLINES.get((run["suite"], group))) and report.timed(cells)
    }
    if not means:
        return None
    labels = [label for label in HEADLINES.values() if any(key[0] == label for key in means)]
    counts = sorted({threads for _, threads in means})
    figure = Figure((8, 1.3 + 0.45 * len(labels)), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(counts)
    for index, threads in enumerate(counts):
        ratios = np.array([means.get((label, threads), np.nan) for label in labels])
        places = np.arange(len(labels)) - 0.4 + (index + 0.5) * height
        style = {"color": OURS, "alpha": 1 / (index + 1), "label": f"{threads} thread(s)"}
        bars = axes.barh(places, ratios - 1, height, left=1, **style)  # type: ignore[arg-type]
        axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="speed over the fastest peer in each cell (geometric mean)", xmargin=0.12)
    axes.invert_yaxis()
    axes.legend()
    return figure


def _convergence(runs: list[Run]) -> Figure | None:
    cells = [c for run in runs if run["threads"] == 1 for c in run["cells"] if "curves" in c]
    if not cells:
        return None
    solvers = sorted({name for cell in cells for name in cell["curves"]} - {"fastact"})
    colours = dict(zip(solvers, ["C0", "C2", "C4", "C5", "C7", "C8", "C9"], strict=False))
    figure, lines = Figure((9, 1 + 3 * -(-len(cells) // 2)), layout="constrained"), {}
    for index, cell in enumerate(cells):
        axes = figure.add_subplot(-(-len(cells) // 2), 2, index + 1)
        for name, points in cell["curves"].items():
            seconds, distance = np.transpose(points)
            style, colour = ("o-", OURS) if name == "fastact" else (".:", colours[name])
            (lines[name],) = axes.loglog(
                seconds,
                distance.clip(DISTANCE_FLOOR),
                style,
                color=colour,
                markersize=3 if len(points) > 1 else 6,
            )
        axes.axhline(1e-4, color="black", linewidth=0.6)
        axes.set(title=cell["name"], xlabel="seconds", ylabel="relative distance from the optimum")
    figure.suptitle("One thread. A peer's dots are whole fits at tighter and tighter tolerances.")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=4)
    return figure


def draw(runs: list[Run], folder: Path) -> None:
    figures = {
        "activations.png": _activations(),
        "headline.png": _headlines(runs),
        "convergence.png": _convergence(runs),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        if figure:
            figure.savefig(folder / name, dpi=110)
            print("wrote", folder / name)
