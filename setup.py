"""Builds the C core into fastact._runtime, and the Cython modules that call it."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("csrc")
PUBLIC_HEADERS = [CORE / "fastact.h", CORE / "fastact_python.h"]
FLAGS = ["-std=gnu11", "-O3", "-g0", "-fno-math-errno"]
if sys.platform == "win32":  # MinGW does not align the stack for wide vectors
    FLAGS.append("-Wa,-muse-unaligned-vector-move")


def extension(source: Path) -> Extension:
    holds_core = source.stem == "_runtime"
    core_sources = [*CORE.glob("backends/*.c"), *CORE.glob("runtime/*.c")] if holds_core else []
    return Extension(
        ".".join(source.with_suffix("").parts[1:]),
        [path.as_posix() for path in [source, *sorted(core_sources)]],
        include_dirs=[str(CORE), numpy.get_include()],
        depends=[path.as_posix() for path in CORE.glob("**/*.h" if holds_core else "*.h")],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"] if holds_core and sys.platform != "win32" else [],
    )


class Build(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or min(os.cpu_count() or 1, 4)

    def build_extensions(self) -> None:
        """Compile an extension's files side by side: the back ends take most of the time."""
        compile_in_turn = self.compiler.compile

        def compile_together(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda path: compile_in_turn([path], **options)[0], sources))

        self.compiler.compile = compile_together
        super().build_extensions()

    def run(self) -> None:
        super().run()
        include = Path(self.get_ext_fullpath("fastact._runtime")).parent / "include"
        self.mkpath(str(include))
        for header in PUBLIC_HEADERS:
            self.copy_file(str(header), str(include))


setup(
    cmdclass={"build_ext": Build},
    options={"build_ext": {"compiler": "mingw32"}} if sys.platform == "win32" else {},
    ext_modules=cythonize(
        [extension(source) for source in sorted(Path("src").rglob("*.pyx"))],
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
)
