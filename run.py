"""Installs this checkout in its own virtual environment, then runs the demo or the tests."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BACKENDS = ["avx512", "avx2", "neon", "portable"]


def run(*command: str | Path, **variables: str) -> None:
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | variables):
        sys.exit(status)


def install(extra: str) -> Path:
    folder = ROOT / ".venv-{}.{}".format(*sys.version_info)
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    print(f"Building fastact into {folder.name}; this takes a minute or two.", flush=True)
    run(python, "-m", "pip", "install", "--quiet", f".[{extra}]")
    return python


def other_backends(python: Path) -> list[str]:
    """Those that this CPU can run, but for the best, which is the default."""
    command = [python, "-c", "import fastact"]

    def runs(name: str) -> bool:
        variables = os.environ | {"FASTACT_BACKEND": name}
        return subprocess.run(command, env=variables, capture_output=True).returncode == 0

    return list(filter(runs, BACKENDS))[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["demo", "test"])
    if parser.parse_args().job == "demo":
        run(install("sklearn"), "examples/digits.py")
        return
    python = install("test")
    run(python, "-m", "pytest", "-q")
    for name in other_backends(python):
        print(f"Again, on the {name} back end.", flush=True)
        folders = ["tests/kernels", "tests/serving", "tests/training"]
        run(python, "-m", "pytest", "-q", *folders, FASTACT_BACKEND=name)


if __name__ == "__main__":
    main()
