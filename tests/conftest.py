import numpy as np
import pytest

import fastact as fa

pytest.register_assert_rewrite("support")


def pytest_configure(config):
    config.addinivalue_line("markers", "huge: needs about 10 GB of memory; select with -m huge")


def pytest_report_header():
    return f"fastact {fa.__version__}: {fa.backend()} back end, {fa.get_num_threads()} threads"


def pytest_collection_modifyitems(config, items):
    if "huge" not in config.getoption("markexpr"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("huge")])
        items[:] = [i for i in items if not i.get_closest_marker("huge")]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture(autouse=True)
def _restore_thread_count():
    count = fa.get_num_threads()
    yield
    fa.set_num_threads(count)
