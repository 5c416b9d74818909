"""Time fastact beside its peers. Each suite and thread count gets a process of its own (Linux)."""

import argparse
import json
import os
import sys
from importlib import import_module
from pathlib import Path

from . import report
from .isolation import in_fresh_process, run_suite

SUITES = ["kernels", "gradient", "training", "inference", "scale", "corners", "limits", "accuracy"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="+", choices=[*SUITES, "markdown", "charts"])
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--only", default="", metavar="REGEX", help="run the cells whose 'group name' matches")
    add("--seed", type=int, default=0)
    add("--json", type=Path, metavar="FILE", help="save the results")
    add("--data", type=Path, metavar="DIR", help="the data sets listed in bench/problems.py")
    add("--fashion", type=Path, metavar="DIR", default=Path("/usr/share/datasets/fashion-mnist"))
    add("--tune", action="store_true", help="training: search for the best peers and save them")
    add("--stride", type=int, default=1, help="accuracy: check every Nth float32 (odd N is best)")
    add("--load", nargs="+", type=Path, default=[], metavar="FILE", help="markdown, charts: input")
    add("--out", type=Path, default=Path(), metavar="DIR", help="charts: where to put the images")
    options = parser.parse_args()
    if not 1 <= min(options.threads) <= max(options.threads) <= len(os.sched_getaffinity(0)):
        parser.error("--threads must lie between 1 and the number of usable CPUs")
    return options


def main() -> int:
    options = parse_options()
    runs = []
    for suite in (name for name in options.suites if name in SUITES):
        once = suite == "accuracy" or (suite == "training" and options.tune)
        for threads in [max(options.threads)] if once else options.threads:
            runs.append(in_fresh_process(run_suite, suite, threads, options))
            if options.json:
                options.json.write_text(json.dumps(runs) + "\n")
    failures = report.failures(runs)
    if runs:
        print(report.summary(runs), *failures, sep="\n")
    runs = [run for path in options.load for run in json.loads(path.read_text())] + runs
    if "markdown" in options.suites:
        print(report.markdown(runs))
    if "charts" in options.suites:
        import_module("bench.charts").draw(runs, options.out)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
