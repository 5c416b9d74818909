from Cython.Build import cythonize
from setuptools import Extension, setup

import fastact

extension = Extension("gated", ["gated.pyx"], include_dirs=[fastact.get_include()])
setup(py_modules=[], ext_modules=cythonize([extension], build_dir="build"))
