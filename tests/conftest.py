import numpy as np
import pytest

import fastact as fa

pytest.register_assert_rewrite("support")


def pytest_report_header():
    return f"fastact {fa.__version__}: {fa.backend()} back end, {fa.get_num_threads()} threads"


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
