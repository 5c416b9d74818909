"""Arrays that belong to pandas, xarray, Dask, PyTorch and JAX."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.calls import CALLS, ELEMENTWISE
from support.checks import assert_same_bits

import fastact as fa

# NumPy's complaint about the signature of torch.Tensor.__array_wrap__, for any ufunc.
pytestmark = pytest.mark.filterwarnings("ignore:__array_wrap__:DeprecationWarning")
CONTAINERS = {
    "series": lambda a: pd.Series(a[:, 0], index=list("uvwxyz"), name="score"),
    "frame": lambda a: pd.DataFrame(a, index=list("uvwxyz"), columns=list("abcd")),
    "xarray": lambda a: xr.DataArray(a, dims=["row", "unit"], coords={"unit": list("abcd")}),
}


@pytest.fixture(params=["torch", "jax.numpy"])
def to_tensor(request):
    return pytest.importorskip(request.param).asarray


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("container", CONTAINERS)
def test_ufuncs_keep_labels(name, container, dtype, rng):
    function, arguments = CALLS[name](rng, (6, 4), dtype)
    wrap = CONTAINERS[container]
    result, expected = function(*map(wrap, arguments)), wrap(function(*arguments))
    assert type(result) is type(expected)
    assert result.equals(expected)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_ufuncs_keep_dask_arrays_lazy(name, dtype, rng):
    function, arguments = CALLS[name](rng, (6, 4), dtype)
    result = function(*(da.from_array(argument, chunks=(4, 3)) for argument in arguments))
    assert isinstance(result, da.Array)
    assert result.dtype == dtype
    assert_same_bits(result.compute(), function(*arguments))


@pytest.mark.parametrize("name", CALLS)
def test_tensors_give_the_bits_of_arrays(name, to_tensor, rng):
    function, arguments = CALLS[name](rng, (6, 4), np.float32)
    assert_same_bits(function(*map(to_tensor, arguments)), function(*arguments))


def test_tensors_are_read_without_a_copy(to_tensor):
    x = np.ones((1000, 1000), np.float32)
    tensor, theta = to_tensor(x), np.ones((2, 1001), np.float32)
    tracemalloc.start()
    try:
        fa.logsumexp(tensor, 1)
        fa.linear(theta, tensor)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 2
