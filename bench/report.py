"""Results as text and as Markdown. A ratio is the peer's time over fastact's: above 1 is a win."""

from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

Record = dict[str, Any]
Run = dict[str, Any]

WORST_CELLS = 10
NOT_FIGURES = {"group", "name", "seconds", "in_cache", "curves"}


def fastest_peer(cell: Record, library: str = "") -> str:
    peers = [name for name in cell["seconds"] if name != "fastact" and name.startswith(library)]
    return min(peers, key=cell["seconds"].get)


def ratio(cell: Record, library: str = "") -> float:
    return cell["seconds"][fastest_peer(cell, library)] / cell["seconds"]["fastact"]


def timed(cells: list[Record]) -> list[Record]:
    return [cell for cell in cells if "seconds" in cell]


def groups(run: Run) -> Iterator[tuple[str, list[Record]]]:
    for group in dict.fromkeys(cell["group"] for cell in run["cells"]):
        yield group, [cell for cell in run["cells"] if cell["group"] == group]


def _duration(seconds: float) -> str:
    unit, size = next(
        u for u in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if seconds >= u[1]
    )
    return f"{seconds / (size or 1e-9):.3g} {unit}"


def _columns(cell: Record) -> dict[str, str]:
    columns = {}
    if "seconds" in cell:
        columns["vs fastest"] = f"{ratio(cell):.2f}x ({fastest_peer(cell)})"
        if "numpy" in cell["seconds"]:
            columns["vs NumPy"] = f"{ratio(cell, 'numpy'):.2f}x"
        columns |= {name: _duration(seconds) for name, seconds in cell["seconds"].items()}
    return columns | {
        key: f"{value:.3g}" if isinstance(value, float) else str(value)
        for key, value in cell.items()
        if key not in NOT_FIGURES
    }


def cell_line(cell: Record) -> str:
    columns = " | ".join(f"{key} {value}" for key, value in _columns(cell).items())
    return f"{cell['group'] + ' ' + cell['name']:<52} {columns}"


def machine_line(machine: dict[str, Any]) -> str:
    return "{cpu}, back end {backend}, BLAS {blas}, seed {seed}".format(**machine)


def failures(runs: list[Run]) -> list[str]:
    return [f"FAILED {cell_line(c)}" for run in runs for c in run["cells"] if "failed" in c]


def _mean(ratios: list[float]) -> str:
    return f"{geometric_mean(ratios):.2f}x" if ratios else ""


def _means(group: str, cells: list[Record]) -> dict[str, str]:
    row = {"group": group, "cells": str(len(cells)), "lost": str(sum(ratio(c) < 1 for c in cells))}
    for suffix, part in (("", cells), (", in cache", [c for c in cells if c.get("in_cache")])):
        row[f"vs fastest{suffix}"] = _mean([ratio(cell) for cell in part])
        with_numpy = [cell for cell in part if "numpy" in cell["seconds"]]
        row[f"vs NumPy{suffix}"] = _mean([ratio(cell, "numpy") for cell in with_numpy])
    return row


def _table(rows: list[dict[str, str]]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key, value in row.items() if value))
    grid = [keys, ["---"] * len(keys), *([row.get(key, "") for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in grid)


def _thread_gains(run: Run, runs: list[Run]) -> dict[tuple[str, str], float]:
    """fastact's speed-up over its own one-thread time, by cell."""
    alone = {
        (cell["group"], cell["name"]): cell["seconds"]["fastact"]
        for other in runs
        if other["suite"] == run["suite"] and other["threads"] == 1 < run["threads"]
        for cell in timed(other["cells"])
    }
    cells = {(cell["group"], cell["name"]): cell for cell in timed(run["cells"])}
    return {key: alone[key] / cells[key]["seconds"]["fastact"] for key in alone.keys() & cells}


def _overview(run: Run, runs: list[Run]) -> str:
    text = f"\n## {run['suite']}, {run['threads']} thread(s)\n\n"
    cells = sorted(timed(run["cells"]), key=ratio)
    if not cells:
        return text
    gains = _thread_gains(run, runs)
    means = []
    for group, members in groups(run):
        if members := timed(members):
            large = [(group, c["name"]) for c in members if not c.get("in_cache")]
            gain = _mean([gains[key] for key in large if key in gains])
            means.append(_means(group, members) | {"vs 1 thread, beyond cache": gain})
    worst = [
        {"cell": f"{c['group']} {c['name']}", "vs fastest": _columns(c)["vs fastest"]}
        for c in cells[:WORST_CELLS]
    ]
    return f"{text}Geometric means:\n\n{_table(means)}\nWorst cells:\n\n{_table(worst)}"


def summary(runs: list[Run]) -> str:
    return "".join(_overview(run, runs) for run in runs if timed(run["cells"]))


def markdown(runs: list[Run]) -> str:
    """Every cell, with the machine. Each table is ranked, the worst ratio first."""
    text = ""
    for run in runs:
        versions = ", ".join(map(" ".join, sorted(run["machine"]["versions"].items())))
        text += f"{_overview(run, runs)}\n{machine_line(run['machine'])}. {versions}.\n"
        gains = {key: f"{gain:.2f}x" for key, gain in _thread_gains(run, runs).items()}
        for group, cells in groups(run):
            rows = [
                {"cell": c["name"]}
                | _columns(c)
                | {"vs 1 thread": gains.get((group, c["name"]), "")}
                for c in sorted(cells, key=lambda c: ratio(c) if "seconds" in c else 0)
            ]
            text += f"\n### {group}\n\n{_table(rows)}"
    return text
